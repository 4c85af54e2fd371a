#pragma once

#include <memory>
#include <span>

#include "kge/architecture.h"
#include "optim/parameters.h"

namespace hone::kge {

// Scores every candidate for queries, in fp32 and without dropout, a block of queries at a time.
// It reads the weights anew at each call.
class QueryScorer {
 public:
  static constexpr uint64_t kDefaultBlockBytes = uint64_t{256} << 20;

  // A block takes about `block_bytes`, but holds at least one query.
  QueryScorer(Device& device, const Architecture& net, const Parameters& parameters,
              uint64_t block_bytes = kDefaultBlockBytes);
  ~QueryScorer();

  // Calls `take` with the index of each query, from several threads, and its scores on the host.
  // Only the given slots of a query are read. A model without wildcard rows scores `^` as the best
  // value of that slot.
  void Score(QueryType type, std::span<const Triple> queries,
             FunctionRef<void(int64_t index, std::span<const float> scores)> take);

  // The same on the device: row i of `scores` belongs to query first + i. It has a column for each
  // candidate, and is padded to whole lanes.
  void ScoreBlocks(QueryType type, std::span<const Triple> queries,
                   FunctionRef<void(int64_t first, const Matrix& scores)> take);

 private:
  class Blocks;
  Blocks& BlocksFor(QueryType type, int64_t query_count);

  Device& device_;
  Architecture net_;
  const Parameters& parameters_;
  uint64_t block_bytes_;
  std::unique_ptr<Blocks> blocks_;
};

}  // namespace hone::kge
