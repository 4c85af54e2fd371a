#pragma once

#include <memory>

#include "nnet/model.h"
#include "train/model_kind.h"

namespace hone::speech {

// Frame-level training and scoring of an nnet3 model on Kaldi's plain examples.
std::unique_ptr<ModelKind> NewKind(const Model& model);

}  // namespace hone::speech
