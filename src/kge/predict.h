#pragma once

#include <span>
#include <string>

#include "kge/graph.h"
#include "kge/name_cells.h"

namespace hone {
struct DeviceOptions;
}

namespace hone::kge {

struct PredictOptions {
  enum class Hide { kKnown, kTrain, kNothing };

  std::string type;
  std::string queries;
  std::string candidates;
  int64_t top = 10;
  Hide hide = Hide::kKnown;
  std::string graph;
  GraphOptions reading;
  NameCells cells;

  void Register(OptionSet& options);
  // Call after parsing: refuses what would not act.
  void Finish(const OptionSet& options, bool has_words) const;
};

// Prints the best answers to the query in `words`, or to those of options.queries, as a table.
void Predict(const std::string& model_file, std::span<const std::string> words,
             PredictOptions options, const DeviceOptions& device_options);

}  // namespace hone::kge
