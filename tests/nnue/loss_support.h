#pragma once

#include <span>
#include <string>

#include "nnue/loss_options.h"
#include "optim/parameters.h"

namespace hone::testing {

// From options as nnet-train takes them.
nnue::LossOptions ParseLoss(const nnue::Architecture& net, const std::string& options);

// An engine drops the fraction when it halves the PSQT, which is half of a sixteenth.
inline constexpr double kHalvedPsqtError = 1.0 / 32;

// The mean distance between the positions' scores and those of the network, on the device.
double MeanScoreError(Device& device, const nnue::Architecture& net, const Parameters& parameters,
                      std::span<const binpack::TrainingPosition> positions);

}  // namespace hone::testing
