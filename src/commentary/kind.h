#pragma once

#include <memory>

#include "nnet/model.h"
#include "train/model_kind.h"

namespace hone::commentary {

// For nnet-train and nnet-evaluate.
std::unique_ptr<ModelKind> NewKind(const Model& model);

}  // namespace hone::commentary
