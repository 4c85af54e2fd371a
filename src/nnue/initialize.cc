#include "nnue/initialize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.h"
#include "base/round_up.h"
#include "base/threads.h"

namespace hone::nnue {
namespace {

// Stockfish's middlegame values, from pawn to king.
constexpr std::array kPieceValues = {126, 781, 825, 1276, 2538, 0};

// All `buckets` get the same draw: one that has seen little data then stays close to the rest.
template <class Draw>
void FillRandom(std::span<float> values, const std::string& name, int buckets, uint64_t seed,
                const Draw& draw) {
  constexpr size_t kPiece = 1 << 16;
  const std::span<float> first = values.first(values.size() / buckets);
  ParallelFor(DivideUp(first.size(), kPiece), [&](int64_t piece) {
    Random random = Random(seed, name).Fork(piece);
    const size_t end = std::min(first.size(), (piece + 1) * kPiece);
    for (size_t i = piece * kPiece; i < end; ++i) first[i] = draw(random);
  });
  for (int i = 1; i < buckets; ++i) std::ranges::copy(first, values.begin() + i * first.size());
}

void InitializeBullet(const Architecture& net, uint64_t seed, const Layout& layout, Model& model) {
  const auto fill = [&](const std::string& name, int inputs, int buckets) {
    const double deviation = std::sqrt(2.0 / inputs);
    const double limit = layout[name].clamp;
    FillRandom(model[name], name, buckets, seed, [&](Random& random) {
      return std::clamp(deviation * random.Normal(), -limit, limit);
    });
  };
  fill("features.weight", kBankRows, net.king_bucket_count());
  for (const auto& layer : net.DenseLayers()) {
    fill(layer.name + ".weight", layer.inputs, net.output_buckets);
  }
}

void InitializeStockfish(const Architecture& net, uint64_t seed, Model& model) {
  const auto uniform = [](int inputs) {
    return
        [bound = 1 / std::sqrt(inputs)](Random& random) { return random.Uniform(-bound, bound); };
  };
  const auto fill = [&](const std::string& name, int inputs, int buckets) {
    FillRandom(model[name], name, buckets, seed, uniform(inputs));
  };
  const int rows = kBankRows * net.king_bucket_count();
  fill("features.weight", rows, 1);
  fill("features.bias", rows + net.relation_count(), 1);
  size_t first = 0;
  for (const RelationSet& set : net.release().relations) {
    const auto part = model["relations.weight"].subspan(first, int64_t{set.rows} * net.width);
    FillRandom(part, fmt::format("relations from {}", first), 1, seed, uniform(set.rows));
    first += part.size();
  }
  for (const auto& layer : net.DenseLayers()) {
    fill(layer.name + ".weight", layer.inputs, net.output_buckets);
    if (layer.outputs > 1) fill(layer.name + ".bias", layer.inputs, net.output_buckets);
  }

  const FeatureMap map = net.MakeFeatureMap();
  const std::span<float> psqt = model["psqt.weight"];
  for (int bank_start = 0; bank_start < rows; bank_start += kBankRows) {
    for (size_t type = 0; type < kPieceValues.size(); ++type) {
      for (const bool enemy : {false, true}) {
        const int first_row = bank_start + map.FirstRow(type, enemy);
        std::ranges::fill(psqt.subspan(first_row * net.output_buckets, 64 * net.output_buckets),
                          (enemy ? -1.0F : 1.0F) * kPieceValues[type] / net.eval_scale);
      }
    }
  }
}

}  // namespace

Model NewModel(const Architecture& net, uint64_t seed) {
  const Layout layout = net.MakeLayout();
  Model model = Model::Zeros(net.ToHeader(), layout);
  if (net.is_stockfish()) {
    InitializeStockfish(net, seed, model);
  } else {
    InitializeBullet(net, seed, layout, model);
  }
  return model;
}

}  // namespace hone::nnue
