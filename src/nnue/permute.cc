#include "nnue/permute.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/round_up.h"
#include "nnue/engine_eval.h"

namespace hone::nnue {
namespace {

constexpr size_t kBlock = 4;

// One bit for each side of each position.
using Bits = std::vector<uint64_t>;

int64_t CountBoth(const Bits& left, const Bits& right) {
  int64_t count = 0;
  for (size_t i = 0; i < left.size(); ++i) count += std::popcount(left[i] & right[i]);
  return count;
}

void KeepBoth(Bits& kept, const Bits& other) {
  for (size_t i = 0; i < kept.size(); ++i) kept[i] &= other[i];
}

// For each neuron, where it is zero.
std::vector<Bits> FindZeros(const EngineNet& net,
                            std::span<const binpack::TrainingPosition> positions) {
  const EngineEvaluator evaluator(net);
  std::vector<Bits> zeros(net.architecture.width / 2, Bits(DivideUp(2 * positions.size(), 64)));
  for (size_t position = 0; position < positions.size(); ++position) {
    const std::vector<int16_t> inputs = evaluator.StockfishInputs(positions[position]);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const size_t view = 2 * position + i / zeros.size();
      zeros[i % zeros.size()][view / 64] |= uint64_t{inputs[i] == 0} << view % 64;
    }
  }
  return zeros;
}

// Each place of a block takes the neuron that leaves the block zero most often.
std::vector<int> GreedyOrder(const std::vector<Bits>& zeros, std::vector<int> order) {
  Bits block;
  for (size_t place = 0; place < order.size(); ++place) {
    if (place % kBlock == 0) block.assign(zeros.front().size(), ~uint64_t{0});
    std::vector<int64_t> counts;
    for (const int neuron : std::span(order).subspan(place))
      counts.push_back(CountBoth(block, zeros[neuron]));
    std::swap(order[place], order[place + (std::ranges::max_element(counts) - counts.begin())]);
    KeepBoth(block, zeros[order[place]]);
  }
  return order;
}

double ZeroShare(const std::vector<Bits>& zeros, const std::vector<int>& order, size_t views) {
  double count = 0;
  for (size_t first = 0; first + kBlock <= order.size(); first += kBlock) {
    Bits block = zeros[order[first]];
    for (size_t i = 1; i < kBlock; ++i) KeepBoth(block, zeros[order[first + i]]);
    count += CountBoth(block, block);
  }
  return count * kBlock / (views * order.size());
}

// The halves of a row are the two factors of the products, or the products of the two sides.
void PermuteColumns(const FileArray& array, const std::vector<int>& order, std::string& bytes) {
  WithElementType(array.type, [&]<class Stored>(Stored) {
    std::vector<Stored> before(order.size());
    for (int64_t half = 0; half < 2 * array.rows(); ++half) {
      char* const values = &bytes[array.OffsetOf(half / 2, half % 2 * order.size())];
      std::memcpy(before.data(), values, order.size() * sizeof(Stored));
      for (size_t i = 0; i < order.size(); ++i) {
        std::memcpy(values + i * sizeof(Stored), &before[order[i]], sizeof(Stored));
      }
    }
  });
}

}  // namespace

ZeroShares PermuteNeurons(EngineNet& net, std::span<const binpack::TrainingPosition> positions) {
  const std::vector<Bits> zeros = FindZeros(net, positions);
  std::vector<int> given(zeros.size());
  std::iota(given.begin(), given.end(), 0);
  const std::vector<int> order = GreedyOrder(zeros, given);
  const double before = ZeroShare(zeros, given, 2 * positions.size());
  const double after = ZeroShare(zeros, order, 2 * positions.size());
  if (after <= before) return {before, before};
  for (const FileArray& array : net.layout.arrays) {
    if (array.tensor.starts_with("features.") || array.tensor == "relations.weight" ||
        array.tensor == "dense1.weight") {
      PermuteColumns(array, order, net.bytes);
    }
  }
  return {before, after};
}

}  // namespace hone::nnue
