#pragma once

#include <string>
#include <vector>

#include "nnet/model.h"

namespace hone {

// The weights of `count` models, oldest first, in an exponential moving average that starts at the
// first and moves by `newest_share` towards each later one.
std::vector<double> DecayingWeights(size_t count, double newest_share);

// The weighted mean of models or checkpoints of one architecture. The weights need not sum to 1.
// Reads one tensor at a time, so memory does not grow with the number of files. Tensors that are
// not F32, such as tables of names, must be the same in all; the outline is the first model's.
Model AverageModels(const std::vector<std::string>& files, std::vector<double> weights,
                    KaldiModelReader read_kaldi);

}  // namespace hone
