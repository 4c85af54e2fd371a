#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"

namespace hone::speech {

// The frames that a layer puts side by side, relative to its own.
using Splice = std::vector<int>;

// One for each layer, written -1,0,1/-3,0,3.
struct Splices {
  std::vector<Splice> layers;
};

void ParseValue(std::string_view text, Splices& splices);
std::string FormatValue(const Splices& splices);

// The options of nnet-init for a speech model.
struct Architecture {
  enum class Family { kTdnn, kTdnnf };

  explicit Architecture(Family chosen);

  Family family;
  int input_dim = 40;
  int ivector_dim = 0;
  float ivector_scale = 1;
  std::string lda_matrix;
  Splice input_splice = {-2, -1, 0, 1, 2};
  // After Finish, one for each hidden layer.
  std::vector<int> widths = {512};
  // The layers after the first: those of a TDNN, or those of a TDNN-F.
  Splices splices = {{{-1, 0, 1}, {-3, 0, 3}, {-3, 0, 3}}};
  std::vector<int> time_strides = {1, 1, 1, 0, 3, 3, 3, 3};
  int bottleneck = 128;
  float bypass_scale = 0.66F;
  int prefinal_dim = 192;
  std::optional<float> dropout;

  std::optional<int> pdfs;
  std::string transition_model;
  bool log_softmax = true;
  float xent_regularize = 0;

  float learning_rate = 0.001F;
  float max_change = 0.75F;
  float output_max_change = 1.5F;
  float l2 = 0;
  float output_l2 = 0;
  float self_repair_scale = 1e-5F;
  bool binary = true;

  void Register(OptionSet& options);
  // Call after parsing. Refuses options that do not fit each other.
  void Finish(const OptionSet& options);
};

}  // namespace hone::speech
