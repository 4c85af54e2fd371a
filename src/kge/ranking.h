#pragma once

// Filtered ranking: where the true answer of each triple stands among all candidates.

#include <optional>
#include <vector>

#include "kge/graph.h"
#include "kge/query_index.h"
#include "kge/query_scorer.h"

namespace hone::kge {

// The splits whose triples are not counted as rivals.
enum class Filter { kNone, kTrain, kTrainValid, kAll };
enum class Ties { kRoundedMean, kBest, kWorst };

Choices<Filter> FilterNames();
Choices<Ties> TieNames();

struct Placing {
  int64_t rank;
  // The cross entropy of the answer among all candidates, unfiltered.
  float loss;
};

class Ranker {
 public:
  Ranker(Device& device, const Architecture& net, const Parameters& parameters, const Graph& graph,
         Filter filter, Ties ties, uint64_t block_bytes = QueryScorer::kDefaultBlockBytes);
  ~Ranker();

  // Promises that Rank gets none but these triples, whose rivals are then all that is indexed.
  void AskOnly(std::span<const Triple> triples) { asked_ = triples; }
  // Saves a pass over the scores, and leaves each Placing's loss at zero.
  void SkipLosses() { with_losses_ = false; }

  // One for each triple, with the weights as they are now.
  std::vector<Placing> Rank(QueryType type, std::span<const Triple> triples);

 private:
  struct Known;
  struct Trials;
  Known& KnownFor(QueryType type);

  Device& device_;
  Architecture net_;
  Ties ties_;
  QueryScorer scorer_;
  std::vector<Triple> filter_;
  std::optional<std::span<const Triple>> asked_;
  bool with_losses_ = true;
  std::vector<std::unique_ptr<Known>> known_;
  std::unique_ptr<Trials> trials_;
};

// Means over placings.
class RankMetrics {
 public:
  void Add(std::span<const Placing> placings) {
    placings_.insert(placings_.end(), placings.begin(), placings.end());
  }

  int64_t queries() const { return std::ssize(placings_); }
  double Mrr() const;
  double MeanRank() const;
  double Hits(int64_t within) const;
  double Loss() const;

 private:
  double Mean(FunctionRef<double(const Placing&)> value) const;

  std::vector<Placing> placings_;
};

}  // namespace hone::kge
