#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "nnet/model.h"

namespace hone {

using Facts = std::vector<std::pair<std::string, std::string>>;

// Keys and values that describe a model file of any kind. Holds one tensor in memory at a time.
// If the model has an outline, what `describe` makes of it stands in place of the key `parameters`.
Facts SummarizeModel(ModelReader& reader, FunctionRef<Facts(const Tensor& outline)> describe);

}  // namespace hone
