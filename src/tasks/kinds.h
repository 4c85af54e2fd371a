#pragma once

// The table of the kinds of model.

#include <memory>
#include <string>

#include "base/tool.h"
#include "nnet/model.h"
#include "train/model_kind.h"

namespace hone {

std::unique_ptr<ModelKind> KindOf(const ModelHeader& header, const std::string& file_name);

// The model named by a tool's first argument. It is read before the options are parsed, because
// it decides which options there are and their defaults.
class ModelArgument {
 public:
  // Without a readable model, stands in a plain NNUE, so that --help and usage errors come first.
  explicit ModelArgument(const Tool& tool);

  ModelKind& kind() const { return *kind_; }
  // Call after parsing. Throws what reading it threw.
  Model Take();

 private:
  Model model_;
  std::unique_ptr<ModelKind> kind_;
  std::exception_ptr failure_;
};

}  // namespace hone
