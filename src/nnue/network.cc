#include "nnue/network.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/round_up.h"
#include "base/threads.h"
#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "nnue/position_kernels.h"

namespace hone::nnue {
namespace {

using binpack::TrainingPosition;

constexpr int kGpuPassPositions = 1 << 16;
// A CPU's tile stays in a core's own cache, and with a small table a pass stays in the shared one.
constexpr int kTileBytes = 1 << 19;
constexpr int kPassBytesPerThread = 1 << 22;
constexpr int kLargestPassBytes = 1 << 27;
constexpr int kShardsPerThread = 2;

// Neighbours then share an output bucket, and loops over their pieces have predictable lengths.
void SortByPieceCount(std::span<const TrainingPosition> from, std::span<TrainingPosition> to) {
  std::array<int, chess::kMaxPieces + 1> next = {};
  for (const TrainingPosition& position : from) ++next[position.PieceCount()];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
  for (const TrainingPosition& position : from) to[next[position.PieceCount()]++] = position;
}

template <class AnyView>
std::unique_ptr<SparseLayer<AnyView>> NewSparseLayer(Device& device,
                                                     std::vector<SparseTable> tables) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return NewCudaSparseLayer<AnyView>(device, std::move(tables));
  }
  return NewCpuSparseLayer<AnyView>(std::move(tables));
}

SparseTable TableOf(const Parameters& parameters, const std::string& name, const Matrix& sums,
                    Grid grid) {
  return {.weights = parameters.Weights(name + ".weight"),
          .factor = parameters.Weights(name + ".factor"),
          .bias = parameters.Weights(name + ".bias"),
          .weight_gradients = parameters.Gradients(name + ".weight"),
          .sums = sums,
          .grid = grid,
          .summed_gradients = parameters.Gradients(name + ".factor")};
}

template <class AnyView>
void ListRowsOf(Device& device, const AnyView* views, int count, const Buffer<int32_t>& listed) {
  const int workers = device.is_gpu() ? count : 1;
  ForEach(device, workers, ListRowsOp<AnyView>{views, count, workers, listed.data()});
}

}  // namespace

Network::Plan Network::MakePlan(const Device& device, const Architecture& net, int capacity) {
  if (device.is_gpu()) {
    const int pass = std::min(capacity, kGpuPassPositions);
    return {pass, {.shards = 1, .tile_positions = pass}};
  }
  const int position_bytes = 2 * net.width * sizeof(float);
  // Every pass reads the table and writes its gradients, so a large table wants few passes.
  const int64_t pass_bytes =
      net.king_bucket_count() == 1
          ? std::min<int64_t>(int64_t{kPassBytesPerThread} * ThreadCount(), kLargestPassBytes)
          : kLargestPassBytes;
  const int pass = std::min<int64_t>(capacity, pass_bytes / position_bytes);
  const int shards = ThreadCount() == 1 ? 1 : kShardsPerThread * ThreadCount();
  const int tile = std::clamp(kTileBytes / position_bytes, 16, 256);
  return {pass, {.shards = std::min(shards, DivideUp(pass, tile)), .tile_positions = tile}};
}

Network::Network(Device& device, const Architecture& net, const Parameters& parameters,
                 const Loss& loss, int capacity)
    : device_(device),
      net_(net),
      loss_(loss),
      map_(net.MakeFeatureMap()),
      parameters_(parameters),
      capacity_(capacity),
      plan_(MakePlan(device, net, capacity)),
      unsorted_(device.is_gpu() ? 0 : capacity),
      positions_(device, capacity),
      lambda_(device, 1),
      given_mean_weight_(device, 1),
      views_(device, 2 * plan_.pass_positions),
      buckets_(device, plan_.pass_positions),
      accumulators_(device, views_.size(), net.width, device.operand_type()),
      head_(device, net, parameters, loss, plan_.head) {
  if (loss.w1 != 0) mean_weight_ = Buffer<double>(device, 1);
  AddSparseLayers();
}

void Network::AddSparseLayers() {
  const bool rounds = loss_.quantisation_aware;
  const Grid grid = rounds ? Grid(net_.release().accumulator_one) : Grid();
  const Grid psqt_grid = rounds ? Grid(net_.eval_scale * kStockfishOutputUnits) : Grid();
  std::vector<SparseTable> tables = {TableOf(parameters_, "features", accumulators_, grid)};
  if (!net_.factorizer && net_.king_bucket_count() > 1) {
    own_king_gradients_ = MatrixBuffer(device_, chess::kNumSquares, net_.width);
    tables.front().summed_gradients = own_king_gradients_;
    tables.front().first_summed_row = map_.FirstRow(chess::kKing, false);
  }
  if (net_.is_stockfish()) {
    psqt_ = MatrixBuffer(device_, views_.size(), net_.output_buckets);
    tables.push_back(TableOf(parameters_, "psqt", psqt_, psqt_grid));
  }
  sparse_ = NewSparseLayer<View>(device_, tables);
  sparse_->ListCopies(copies_);
  if (net_.relation_count() == 0) return;

  const RelationMap map(net_.release().relations);
  relation_map_ = Buffer<RelationMap>(device_, std::span(&map, 1));
  relation_views_ = Buffer<RelationView>(device_, views_.size());
  tables = {TableOf(parameters_, "relations", accumulators_, grid),
            TableOf(parameters_, "relation_psqt", psqt_, psqt_grid)};
  for (SparseTable& table : tables) {
    table.bank_rows = net_.relation_count();
    table.adds = true;
  }
  relations_ = NewSparseLayer<RelationView>(device_, tables);
  relations_->ListCopies(copies_);
}

std::vector<WeightCopy> Network::HandOverCopies() {
  step_makes_copies_ = false;
  return copies_;
}

std::vector<GatheredGradient> Network::HandOverGradients() {
  // A batch uses nearly all rows of a single bank, whose gradients also give the bias its own.
  if (net_.king_bucket_count() == 1) return {};
  // The next pass would overwrite the terms.
  if (device_.is_gpu() && plan_.pass_positions < capacity_) return {};
  std::vector<GatheredGradient> gradients;
  sparse_->HandOver(gradients);
  if (relations_) relations_->HandOver(gradients);
  return gradients;
}

std::vector<hone::SparseTable> Network::NewRowLists() {
  std::vector<hone::SparseTable> tables;
  const auto add = [&](const std::string& name, const Buffer<int32_t>& listed) {
    const Matrix weights = parameters_.Weights(name);
    if (weights) tables.push_back({name, listed.data(), weights.rows});
  };
  listed_features_ = Buffer<int32_t>(device_, parameters_.Weights("features.weight").rows);
  if (relations_) listed_relations_ = Buffer<int32_t>(device_, net_.relation_count());
  add("features.weight", listed_features_);
  add("psqt.weight", listed_features_);
  add("relations.weight", listed_relations_);
  add("relation_psqt.weight", listed_relations_);
  return tables;
}

void Network::ListRows() {
  for (const Buffer<int32_t>* listed : {&listed_features_, &listed_relations_}) {
    ForEach(device_, listed->size(), UnlistRowsOp{listed->data()});
  }
  for (int first = 0; first < count_; first += plan_.pass_positions) {
    const int count = std::min(plan_.pass_positions, count_ - first);
    Expand(first, count);
    ListRowsOf(device_, views_.data(), 2 * count, listed_features_);
    if (relations_) ListRowsOf(device_, relation_views_.data(), 2 * count, listed_relations_);
  }
}

std::span<TrainingPosition> Network::Acquire() {
  return device_.is_gpu() ? positions_.Acquire() : unsorted_;
}

void Network::Send(int count, const Lambda& lambda, std::optional<double> mean_weight) {
  if (!device_.is_gpu()) SortByPieceCount(std::span(unsorted_).first(count), positions_.Acquire());
  positions_.Send(count);
  lambda_.SendOne(lambda);
  if (mean_weight) given_mean_weight_.SendOne(*mean_weight);
  mean_weight_is_given_ = mean_weight.has_value();
  count_ = count;
}

void Network::Run(double* loss_sum, bool backward) {
  if (!backward || step_makes_copies_) {
    for (const WeightCopy& copy : copies_) MakeCopy(device_, copy);
  }
  if (backward && own_king_gradients_) own_king_gradients_.Zero();
  head_.Prepare();
  if (mean_weight_is_given_) {
    device_.Copy(mean_weight_.data(), given_mean_weight_.device_data(), sizeof(double));
  } else if (mean_weight_.size() > 0) {
    mean_weight_.Zero();
    ForEach(device_, count_, WeighOp{loss_, positions_.device_data(), count_}, mean_weight_.data());
  }
  for (int first = 0; first < count_; first += plan_.pass_positions) {
    const int count = std::min(plan_.pass_positions, count_ - first);
    Expand(first, count);
    sparse_->Forward(views_.data(), 2 * count);
    if (relations_) relations_->Forward(relation_views_.data(), 2 * count);
    RunHead(first, count, loss_sum, backward);
    if (!backward) continue;
    const bool is_last = first + count == count_;
    sparse_->Backward(views_.data(), 2 * count, is_last);
    if (relations_) relations_->Backward(relation_views_.data(), 2 * count, is_last);
  }
  if (!backward) return;
  head_.CollectGradients();
  DeriveBiasGradient();
}

void Network::Expand(int first, int count) {
  const TrainingPosition* const positions = positions_.device_data() + first;
  ForEach(device_, count, ExpandOp{map_, positions, views_.data(), buckets_.data()});
  if (!relations_) return;
  ForEach(device_, 2 * count,
          ExpandRelationsOp{relation_map_.data(), positions, relation_views_.data()});
}

void Network::RunHead(int first, int count, double* loss_sum, bool backward) {
  const int tile_size = plan_.head.tile_positions;
  const int tiles = DivideUp(count, tile_size);
  const int shards = plan_.head.shards;
  const auto run_shard = [&](int shard, double* sum) {
    for (int index = tiles * shard / shards; index < tiles * (shard + 1) / shards; ++index) {
      const Tile tile =
          MakeTile(first, index * tile_size, std::min(count, (index + 1) * tile_size));
      head_.Forward(shard, tile, {lambda_.device_data(), mean_weight_.data()}, sum);
      if (backward) head_.Backward(shard, tile);
    }
  };
  if (device_.is_gpu()) return run_shard(0, loss_sum);
  *loss_sum += cpu::SumPieces(shards, 1, [&](int64_t shard, int64_t /*end*/) {
    double sum = 0;
    run_shard(shard, &sum);
    return sum;
  });
}

Tile Network::MakeTile(int pass_start, int begin, int end) const {
  const int count = end - begin;
  Buckets buckets = {buckets_.data() + begin, count, 0, net_.output_buckets};
  if (!device_.is_gpu()) {
    buckets.first = buckets.of_position[0];
    buckets.count = buckets.of_position[count - 1] - buckets.first + 1;
  }
  return {positions_.device_data() + pass_start + begin, buckets,
          accumulators_.Rows(2 * begin, 2 * count),
          psqt_ ? psqt_.Rows(2 * begin, 2 * count) : Matrix()};
}

// Every view has exactly one own king, so the bias has the summed gradient of those rows.
void Network::DeriveBiasGradient() const {
  Matrix own_king = own_king_gradients_;
  if (!own_king) {
    own_king = parameters_.Gradients(net_.factorizer ? "features.factor" : "features.weight")
                   .Rows(map_.FirstRow(chess::kKing, false), chess::kNumSquares);
  }
  SumShared(device_, own_king, parameters_.Gradients("features.bias"));
}

void Network::Constrain() const {
  const Matrix shared = parameters_.Weights("dense1.shared_weight");
  if (!shared) return;
  const float limit = net_.release().WeightLimit(0);
  const Matrix own = parameters_.Weights("dense1.weight");
  if (parameters_.layout["dense1.weight"].rate != 0) {
    ClampSum(device_, own, shared, limit);
  } else if (parameters_.layout["dense1.shared_weight"].rate != 0) {
    for (int64_t row = 0; row < own.rows; row += shared.rows) {
      ClampSum(device_, shared, own.Rows(row, shared.rows), limit);
    }
  }
}

}  // namespace hone::nnue
