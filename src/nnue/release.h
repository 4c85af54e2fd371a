#pragma once

// What tells apart the Stockfish nets that can be trained. The network, the file and the engine's
// arithmetic all follow these rows.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "nnue/relations.h"

namespace hone::nnue {

// Scores in the file are this much finer than the engine's.
inline constexpr int kStockfishOutputUnits = 16;
// The largest hidden value, and the largest weight that is stored in 8 bits.
inline constexpr int kLargestByte = 127;
// Of a square of a hidden value.
inline constexpr int kSquareShift = 7;

struct Release {
  std::string_view name;
  uint32_t version;
  // The shape that the engine loads.
  int width;
  std::array<int, 2> hidden;
  // Features besides HalfKAv2_hm, in the order of the file.
  std::span<const RelationSet> relations;
  // The integer that stands for 1 in the accumulator, where it is clipped, and the shift after two
  // of its values are multiplied.
  int accumulator_one;
  int accumulator_top;
  int product_shift;
  // The integers that stand for 1 in the inputs of every dense layer, and in each one's sums.
  int hidden_one;
  std::array<int, 3> sum_scales;
  // Both hidden layers are squared, the last layer reads both, and the difference of the first
  // one's last two outputs is added to its result. Otherwise only the first is squared, and its
  // last output is added to the result and goes nowhere else.
  bool joins_layers;
  // The PSQT and the rest are each divided down to the score's units before they are added.
  bool divides_terms;
  // Feature arrays wider than a byte are stored as LEB128.
  bool compressed;
  // Training can imitate the integers exactly, because all the scales are powers of two.
  bool quantisation_aware;

  constexpr double WeightScale(size_t layer) const {
    return static_cast<double>(sum_scales[layer]) / hidden_one;
  }
  constexpr float WeightLimit(size_t layer) const {
    return static_cast<float>(kLargestByte * hidden_one) / sum_scales[layer];
  }
  // What the shifts leave of a factor on a product of accumulator values, and on a square.
  constexpr float ProductScale() const {
    return static_cast<float>(accumulator_one * accumulator_one) / (hidden_one << product_shift);
  }
  constexpr float SquareScale() const {
    return static_cast<float>(hidden_one) / (1 << kSquareShift);
  }
};

inline constexpr Release kRelease15 = {.name = "15.1",
                                       .version = 0x7AF32F20,
                                       .width = 1024,
                                       .hidden = {16, 32},
                                       .relations = {},
                                       .accumulator_one = 127,
                                       .accumulator_top = 127,
                                       .product_shift = 7,
                                       .hidden_one = 127,
                                       .sum_scales = {8128, 8128, 9600},
                                       .joins_layers = false,
                                       .divides_terms = false,
                                       .compressed = false,
                                       .quantisation_aware = false};

inline constexpr std::array kMasterRelations = {kThreats, kPawnPairs};
// As of commit 762dd1d.
inline constexpr Release kReleaseMaster = {.name = "master",
                                           .version = 0x6A448AFA,
                                           .width = 1024,
                                           .hidden = {32, 32},
                                           .relations = kMasterRelations,
                                           .accumulator_one = 256,
                                           .accumulator_top = 255,
                                           .product_shift = 9,
                                           .hidden_one = 128,
                                           .sum_scales = {16384, 8192, 16384},
                                           .joins_layers = true,
                                           .divides_terms = true,
                                           .compressed = true,
                                           .quantisation_aware = true};

}  // namespace hone::nnue
