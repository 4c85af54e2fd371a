#pragma once

namespace hone::speech {

enum class Pass {
  // Stored batch-norm statistics, and no dropout.
  kInference,
  // Forward as in training, which goes by each component's test mode; nothing is learned.
  kTrial,
  kTraining
};

}  // namespace hone::speech
