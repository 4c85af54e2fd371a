#pragma once

// Evaluates positions with an engine's integer arithmetic, wrap-around included.

#include <cstdint>
#include <span>
#include <vector>

#include "nnue/quantise.h"

namespace hone::nnue {

// From the side of the mover.
struct EngineScore {
  int32_t score = 0;
  // Stockfish style only: the two terms of the score, in sixteenths of its unit.
  int32_t psqt = 0;
  int32_t positional = 0;
};

// Any number of threads may evaluate at once.
class EngineEvaluator {
 public:
  explicit EngineEvaluator(const EngineNet& net);

  void Evaluate(std::span<const binpack::TrainingPosition> positions,
                std::span<EngineScore> scores) const;
  EngineScore Evaluate(const chess::Position& position) const;
  // Whether a score comes with its psqt and positional terms.
  bool has_terms() const { return net_.is_stockfish(); }

 private:
  // Holds its weights and its biases each as integers or as floats, as the file does.
  struct Layer {
    int inputs;
    int outputs;
    // From one row of integer weights to the next; zeros fill the gap.
    size_t stride;
    std::vector<int16_t> weights;
    std::vector<int32_t> biases;
    std::vector<float> float_weights;
    std::vector<float> float_biases;

    // Without the bias. `values` holds `stride` elements.
    template <class Value>
    int32_t Sum(const std::vector<Value>& values, int bucket, int output) const;
  };
  struct Scratch;

  void Accumulate(const View& view, int16_t* accumulator) const;
  EngineScore StockfishHead(const View (&views)[2], int bucket, Scratch& scratch) const;
  int32_t BulletHead(int bucket, Scratch& scratch) const;
  int32_t BulletHiddenLayers(int bucket, Scratch& scratch) const;

  Architecture net_;
  FeatureMap map_;
  std::vector<int16_t> feature_weights_;
  std::vector<int16_t> feature_biases_;
  std::vector<int32_t> psqt_;
  std::vector<Layer> layers_;
};

}  // namespace hone::nnue
