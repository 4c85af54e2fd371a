// Models whose every weight matters, for tests of quantisation and files.
#pragma once

#include <cstdint>
#include <string>

#include "nnue/architecture.h"

namespace hone::testing {

// From options as nnet-init takes them, such as "--width=8 --hidden=4".
nnue::Architecture ParseArchitecture(const std::string& options);

// Every tensor is uniform within its clamp, and small enough that activations seldom saturate.
Model RandomNet(const nnue::Architecture& net, uint64_t seed);

void SaveModel(const Model& model, const std::string& path);

}  // namespace hone::testing
