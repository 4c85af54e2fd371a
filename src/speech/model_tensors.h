#pragma once

// An nnet3 model as the tensors that the training loop, checkpoints and averaging work on.

#include <string>

#include "base/function_ref.h"
#include "kaldi/acoustic_model.h"
#include "nnet/model.h"
#include "speech/statistics_rows.h"

namespace hone::speech {

inline constexpr std::string_view kKindName = "nnet3";

// A trained component has a tensor of weights, [outputs][inputs], and may have a bias.
inline std::string WeightsName(const kaldi::Component& of) { return of.name + ".weight"; }
inline std::string BiasName(const kaldi::Component& of) { return of.name + ".bias"; }

// Batch norm and activations have a tensor that no optimizer touches, with the rows of
// statistics_rows.h. It holds sums, each count repeated in every column, so that adding and
// averaging need not know the rows.
inline std::string StatisticsName(const kaldi::Component& of) { return of.name + ".statistics"; }

// The rate from which the components' own rates follow by their factors. 0 if all rates are.
double BaseLearningRate(const kaldi::Network& network);

// A segment's rate is its component's, divided by BaseLearningRate; its factor if that is 0.
Layout LayoutOf(const kaldi::Network& network);
Tensor OutlineTensor(const kaldi::AcousticModel& model);

// Those of LayoutOf, without a header.
Model TensorsOf(const kaldi::Network& network);
// The other way round, with a function that gives the values of each by its name.
void SetTensors(kaldi::Network& network,
                FunctionRef<std::vector<float>(const std::string&)> values_of);
// Besides the tensors of LayoutOf, the result has an outline with all else that the file holds.
// Its header's architecture lists the nodes and the components' shapes.
Model ToTensors(const kaldi::AcousticModel& model);
kaldi::AcousticModel FromTensors(const Model& model);

// A KaldiModelReader, with which ReadModel takes nnet3 files as well as checkpoints.
Model ReadNnet3(Input& input);

}  // namespace hone::speech
