#pragma once

// A checkpoint is a model file, with the raw weights, whose further tensors hold the rest of a run.

#include <optional>
#include <string>

#include "nnet/model.h"
#include "optim/parameters.h"
#include "optim/saved_state.h"

namespace hone {

class CheckpointFolder;

struct RunState {
  Device& device;
  Parameters& parameters;
  ModelHeader header;
  std::span<const Tensor> untrained;
  // What must not change between one start and the next, by name.
  OptionValues identity;
  SavedState saved;
};

// It is on the disk, whole, when this returns. Refuses weights that are not finite.
void WriteCheckpoint(const std::string& path, const RunState& run);

void LoadCheckpoint(const std::string& path, RunState& run);
// Loads the newest checkpoint that is whole, and returns its path; empty if the folder has none.
// Fails if all are damaged, or if they are another run's.
std::optional<std::string> LoadCheckpoint(const CheckpointFolder& folder, RunState& run);

}  // namespace hone
