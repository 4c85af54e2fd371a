#pragma once

#include "optim/optimizer_options.h"
#include "optim/rules.h"

namespace hone {

// With the bias corrections of the Adam family, which the host works out once for all weights.
StepScalars ScalarsOfStep(const OptimizerOptions& options, int64_t step, double rate,
                          double gradient_factor);

}  // namespace hone
