#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kaldi/network.h"
#include "kaldi/transition_model.h"

namespace hone::kaldi {

// An .mdl file, or a raw network, which has neither transitions nor priors.
struct AcousticModel {
  Network network;
  std::optional<TransitionModel> transitions;
  // Probabilities; empty for a chain model.
  std::vector<float> priors;
  // How it was stored, and will be.
  bool binary = true;
};

// Both refuse numbers that are not finite. Writing commits the output.
AcousticModel ReadAcousticModel(Input& input);
void WriteAcousticModel(const AcousticModel& model, Output& output);

}  // namespace hone::kaldi
