#pragma once

#include "base/function_ref.h"
#include "nnet/model.h"

namespace hone {

// Sets `options` to the architecture in a header, and calls `check`. Fails unless the model is of
// that kind, for which `noun` is a phrase such as "an NNUE".
void ReadArchitecture(const ModelHeader& header, const std::string& file_name,
                      std::string_view kind, std::string_view noun, OptionSet& options,
                      FunctionRef<void()> check);

}  // namespace hone
