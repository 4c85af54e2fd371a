#pragma once

// The first layer of an engine's net, which adds up a row of integers for each feature.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fault_in.h"
#include "nnue/quantise.h"

namespace hone::nnue {

// An evaluation's loops run over whole tiles, so that they vectorise with no remainder. Every
// buffer has a tile to spare, and what is computed there meets only zero weights.
inline constexpr size_t kEngineTile = 128;

// The numbers of the file, in the order of the model's tensor, and a tile of zeros.
template <class Value>
std::vector<Value> LoadTensor(const EngineNet& net, const std::string& tensor) {
  std::vector<Value> values;
  ResizeOnAllThreads(values, net.architecture.MakeLayout()[tensor].size + kEngineTile);
  for (const FileArray& array : net.layout.arrays) {
    if (array.tensor != tensor) continue;
    ForEachStoredInParallel(array, net.bytes, [to = values.data()](int64_t element, auto stored) {
      to[element] = stored;  // NOLINT(bugprone-signed-char-misuse): int8 is a number here.
    });
  }
  return values;
}

class EngineAccumulator {
 public:
  struct Result {
    int bucket;
    int64_t psqt;  // The mover's less the opponent's.
  };

  explicit EngineAccumulator(const EngineNet& net);

  // Fills the mover's sums, then the opponent's.
  Result Accumulate(const binpack::TrainingPosition& position,
                    std::vector<int16_t> (&sums)[2]) const;

 private:
  // Returns the side's PSQT.
  int64_t AccumulateSide(const binpack::TrainingPosition& position, int side, const View& view,
                         int bucket, int16_t* accumulator) const;

  size_t width_;
  size_t buckets_;
  FeatureMap map_;
  std::vector<int16_t> feature_weights_;
  std::vector<int16_t> feature_biases_;
  std::vector<int32_t> psqt_;
  std::optional<RelationMap> relation_map_;
  std::vector<int8_t> relation_weights_;
  std::vector<int32_t> relation_psqt_;
};

}  // namespace hone::nnue
