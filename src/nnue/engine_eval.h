#pragma once

// Evaluates positions with an engine's integer arithmetic, wrap-around included.

#include <cstdint>
#include <span>
#include <vector>

#include "nnue/engine_accumulator.h"

namespace hone::nnue {

// From the side of the mover.
struct EngineScore {
  int32_t score = 0;
  // Stockfish styles only: the two terms of the score, in sixteenths of its unit.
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
  // Stockfish styles only: what the first dense layer reads, the mover's half first.
  std::vector<int16_t> StockfishInputs(const binpack::TrainingPosition& position) const;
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
    std::vector<int8_t> byte_weights;  // Instead, in Stockfish styles.
    std::vector<int32_t> biases;
    std::vector<float> float_weights;
    std::vector<float> float_biases;

    // These leave out the bias. `values` holds `stride` elements, and `sums` a tile to spare.
    int32_t Sum(const std::vector<int32_t>& values, int bucket, int output) const;
    void SumBytes(const std::vector<uint8_t>& values, int bucket, int32_t* sums) const;
  };
  struct Scratch;

  void MultiplyHalves(Scratch& scratch) const;
  int32_t StockfishPositional(int bucket, Scratch& scratch) const;
  EngineScore StockfishScore(int32_t psqt, int32_t positional) const;
  int32_t BulletHead(int bucket, Scratch& scratch) const;
  int32_t BulletHiddenLayers(int bucket, Scratch& scratch) const;

  Architecture net_;
  EngineAccumulator accumulator_;
  std::vector<Layer> layers_;
};

}  // namespace hone::nnue
