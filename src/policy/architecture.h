#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "nnet/model.h"

namespace hone::policy {

inline constexpr std::string_view kKindName = "policy";
inline constexpr float kNormEpsilon = 1e-3F;

// A tensor is named by its layer and one of these. A convolution's kernel lies
// [outputs][rank][file][inputs], and a dense one [outputs][inputs].
inline constexpr const char* kKernel = "/kernel_0";
inline constexpr const char* kBias = "/bias_0";
inline constexpr const char* kGamma = "/gamma_0";
inline constexpr const char* kBeta = "/beta_0";
inline constexpr const char* kMovingMean = "/moving_mean_0";
inline constexpr const char* kMovingVariance = "/moving_variance_0";

// The 1x1 convolution, with a bias, that turns the last stage's activation into logits.
inline const std::string kPolicyOutput = "OutputPolicy";

// A 3x3 convolution of the previous stage's activation, perhaps plus a shortcut, gives a stage's
// sum. Its activation is the ReLU of the batch norm of that sum.
struct Stage {
  // What is added, from two stages before.
  enum class Shortcut { kNone, kActivation, kSum };

  std::string convolution;
  std::string norm;
  int inputs;
  Shortcut shortcut;
};

// The layers of a value head, in order. It reads the tower's output.
struct ValueLayers {
  std::string convolution;
  std::string norm;
  std::string hidden;
  std::string output;
};

struct Architecture {
  int blocks = 8;
  int channels = 128;
  // Of the hidden layer of each value head.
  int value_width = 128;

  void Register(OptionSet& options);
  static Architecture FromHeader(const ModelHeader& header, const std::string& file_name);
  ModelHeader ToHeader() const;
  // Kernels have decay 1 and all else 0. The moving statistics have rate 0.
  Layout layout() const;

  // The stem, two for each block, and the policy head's. The activation of the last but one is the
  // tower's output.
  std::vector<Stage> Stages() const;
  // For the game's result, and for the search value.
  std::array<ValueLayers, 2> ValueHeads() const;
};

// Freshly initialised.
Model NewModel(const Architecture& architecture, uint64_t seed);

}  // namespace hone::policy
