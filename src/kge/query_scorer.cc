#include "kge/query_scorer.h"

#include <algorithm>

#include "base/signals.h"
#include "base/threads.h"
#include "compute/map.h"
#include "kge/candidates.h"
#include "kge/ranking_kernels.h"

namespace hone::kge {
namespace {

// Products gain nothing from taller blocks, whose scores would only fall out of the caches.
constexpr int64_t kMostBlockRows = 2048;
// A CPU pays more for fresh memory than for packing a long table once for every so many queries.
constexpr int64_t kFewestCpuRows = 192;
constexpr int64_t kCpuBlockFloats = 1 << 22;

int64_t MostRows(const Pass& pass, int candidates) {
  if (pass.device.is_gpu()) return kMostBlockRows;
  const int64_t floats = candidates + EncoderBytesPerQuery(pass.net) / sizeof(float);
  return std::clamp(kCpuBlockFloats / floats, kFewestCpuRows, kMostBlockRows);
}

}  // namespace

// The working memory for one table of candidates.
class QueryScorer::Blocks {
 public:
  Blocks(const Pass& pass, bool for_relations, int count, int64_t rows, bool for_maxima)
      : predicts_relation(for_relations),
        capacity(rows),
        encoder(NewEncoder(pass, rows)),
        candidates(pass, *encoder, for_relations, count, rows),
        queries(pass.device, rows) {
    if (for_maxima) maxima = MatrixBuffer(pass.device, rows, Padded(count));
  }

  Matrix Score(const RowMap& rows, QueryType type, std::span<const Triple> keys) {
    std::ranges::transform(keys, queries.Acquire().begin(),
                           [&](const Triple& key) { return rows.QueryOf(type, key); });
    queries.Send(keys.size());
    return candidates.Score({queries.device_data(), std::ssize(keys)});
  }

  Matrix ScoreBestValue(Device& device, const Architecture& net, QueryType type,
                        std::span<const Triple> keys) {
    std::vector<Triple> filled(keys.begin(), keys.end());
    const int32_t values = type.wildcard == kRelation ? net.relation_count : net.entity_count;
    for (int32_t value = 0; value < values; ++value) {
      ThrowIfStopped();
      for (Triple& key : filled) key[type.wildcard] = value;
      const Matrix scores = Score(net.row_map(), {type.target}, filled);
      Map(device, {scores.rows, scores.cols}, KeepLargestOp{scores, maxima, value == 0});
    }
    return maxima.Rows(0, std::ssize(keys));
  }

  bool predicts_relation;
  int64_t capacity;
  std::unique_ptr<Encoder> encoder;
  Candidates candidates;
  Feed<Query> queries;
  MatrixBuffer maxima;
};

QueryScorer::QueryScorer(Device& device, const Architecture& net, const Parameters& parameters,
                         uint64_t block_bytes)
    : device_(device), net_(net), parameters_(parameters), block_bytes_(block_bytes) {}

QueryScorer::~QueryScorer() = default;

QueryScorer::Blocks& QueryScorer::BlocksFor(QueryType type, int64_t query_count) {
  const Pass pass = {device_, net_, parameters_};
  const bool maxima = type.HasWildcard() && !net_.wildcards;
  const int count = net_.CandidatesOf(type);
  const int64_t rows = std::min(
      {query_count, MostRows(pass, count),
       QueriesThatFit(pass, type.PredictsRelation(), count, block_bytes_ / (maxima ? 2 : 1))});
  if (!blocks_ || blocks_->predicts_relation != type.PredictsRelation() ||
      blocks_->capacity < rows || maxima != static_cast<bool>(blocks_->maxima)) {
    blocks_.reset();
    blocks_ = std::make_unique<Blocks>(pass, type.PredictsRelation(), count, rows, maxima);
  }
  return *blocks_;
}

void QueryScorer::ScoreBlocks(QueryType type, std::span<const Triple> queries,
                              FunctionRef<void(int64_t, const Matrix&)> take) {
  net_.CheckCanScore(type);
  if (queries.empty()) return;
  const ExactProducts exact(device_);
  Blocks& blocks = BlocksFor(type, std::ssize(queries));
  blocks.encoder->Prepare();
  blocks.candidates.Prepare();
  for (int64_t first = 0; first < std::ssize(queries); first += blocks.capacity) {
    const auto keys =
        queries.subspan(first, std::min(blocks.capacity, std::ssize(queries) - first));
    take(first, blocks.maxima ? blocks.ScoreBestValue(device_, net_, type, keys)
                              : blocks.Score(net_.row_map(), type, keys));
  }
}

void QueryScorer::Score(QueryType type, std::span<const Triple> queries,
                        FunctionRef<void(int64_t, std::span<const float>)> take) {
  std::vector<float> downloaded;
  ScoreBlocks(type, queries, [&](int64_t first, Matrix scores) {
    if (device_.is_gpu()) {
      downloaded.resize(scores.rows * scores.stride);
      device_.Download(downloaded.data(), scores.data, downloaded.size() * sizeof(float));
      scores.data = downloaded.data();
    }
    ParallelFor(scores.rows, [&](int64_t i) {
      take(first + i, std::span(scores.FloatRow(i), net_.CandidatesOf(type)));
    });
  });
}

}  // namespace hone::kge
