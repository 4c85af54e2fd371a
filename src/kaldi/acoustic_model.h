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

// Fails unless the network's output fits the transitions and the priors.
void CheckAcousticModel(const AcousticModel& model);

// Both refuse numbers that are not finite. Writing commits the output.
AcousticModel ReadAcousticModel(Input& input);
void WriteAcousticModel(const AcousticModel& model, Output& output);

// All of a model but the values of its trained matrices, and the flag `binary`.
std::string OutlineOf(const AcousticModel& model);
// The trained matrices have their sizes and no values.
AcousticModel FromOutline(std::string outline, const std::string& name);

}  // namespace hone::kaldi
