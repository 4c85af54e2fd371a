#pragma once

#include "kaldi/acoustic_model.h"
#include "speech/architecture.h"

namespace hone::speech {

// An untrained model, with the names, the layout and the distributions of Kaldi's xconfig recipes.
// It has no priors.
kaldi::AcousticModel NewModel(const Architecture& net, uint64_t seed);

}  // namespace hone::speech
