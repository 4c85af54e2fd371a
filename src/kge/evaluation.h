#pragma once

// What kge-evaluate does.

#include <string>
#include <vector>

#include "kge/name_cells.h"
#include "kge/ranking.h"

namespace hone::kge {

struct EvaluationOptions {
  GraphSplit split = GraphSplit::kTest;
  std::string queries = "sp_,_po";
  Filter filter = Filter::kAll;
  Ties ties = Ties::kRoundedMean;
  std::vector<int> hits = {1, 3, 10};
  bool by_relation = false;
  NameCells name_cells;
  ByteSize score_memory = {QueryScorer::kDefaultBlockBytes};

  void Register(OptionSet& options);
  // Call after parsing.
  void Check() const;
};

// Prints the settings and the metrics as `key value` lines: over all queries, for each query type,
// and, if asked, for each relation.
void ReportRanking(Device& device, const Architecture& net, const Parameters& parameters,
                   const GraphToRank& input, const EvaluationOptions& options);

}  // namespace hone::kge
