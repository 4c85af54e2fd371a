#pragma once

#include <memory>

#include "nnue/architecture.h"
#include "train/model_kind.h"

namespace hone::nnue {

std::unique_ptr<ModelKind> NewKind(const Architecture& net);

}  // namespace hone::nnue
