#pragma once

#include <string>
#include <vector>

#include "nnet/model.h"
#include "nnue/activation.h"
#include "nnue/features.h"
#include "nnue/release.h"

namespace hone::nnue {

inline constexpr std::string_view kKindName = "nnue";

// Whose conventions a net follows: feature order, output buckets, dense layers, loss and file.
enum class Style { kBullet, kStockfish, kStockfishMaster };

// The tensors of a model, with B output buckets and K king buckets:
//
//   features.weight  [K * 768][width]   features.factor  [768][width]   features.bias  [width]
//   psqt.weight      [K * 768][B]       psqt.factor      [768][B]       (Stockfish styles only)
//   denseN.weight    [B * outputs][inputs]                denseN.bias   [B * outputs]
//   dense1.shared_weight  [outputs][inputs]   dense1.shared_bias  [outputs]   (likewise)
//   relations.weight [R][width]         relation_psqt.weight  [R][B]    (with R relations)
//
// N counts from 1. A factor or shared tensor is added to every bucket's own.
struct Architecture {
  Style style = Style::kBullet;
  int width = 1024;
  std::vector<int> king_buckets;
  bool mirror = false;
  bool factorizer = false;
  int output_buckets = 1;
  Activation activation = Activation::kScrelu;
  std::vector<int> hidden;
  Activation hidden_activation = Activation::kScrelu;
  // The engine's score for an output of 1.
  int eval_scale = 400;
  // Bullet style: the integers that stand for 1 in the accumulator and the first dense weights.
  int qa = 255;
  int qb = 64;

  void Register(OptionSet& options);
  // Call after parsing: fills in what the style fixes, and refuses what does not fit it.
  void Finish(const OptionSet& options);

  static Architecture Stockfish(int accumulator_width, std::vector<int> hidden_sizes,
                                Style which = Style::kStockfish);
  static Architecture FromHeader(const ModelHeader& header, const std::string& file_name);
  ModelHeader ToHeader() const;

  // With the clamps that keep the weights within their integers.
  Layout MakeLayout() const;
  FeatureMap MakeFeatureMap() const;

  bool is_stockfish() const { return style != Style::kBullet; }
  // Stockfish styles only.
  const Release& release() const {
    return style == Style::kStockfishMaster ? kReleaseMaster : kRelease15;
  }
  bool joins_layers() const { return is_stockfish() && release().joins_layers; }
  int king_bucket_count() const;
  int relation_count() const;

  struct Dense {
    std::string name;
    int inputs;
    int outputs;
  };
  // For one output bucket; the last has one output.
  std::vector<Dense> DenseLayers() const;
};

}  // namespace hone::nnue
