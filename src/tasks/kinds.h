#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/tool.h"
#include "nnet/model.h"
#include "train/model_kind.h"

namespace hone {

// The model named by a tool's first argument. It is read before the options are parsed, because
// it decides which options there are and their defaults.
class ModelArgument {
 public:
  // Without a readable model, stands in a plain NNUE, so that --help and usage errors come first.
  explicit ModelArgument(Tool& tool);

  ModelKind& kind() const { return *kind_; }
  // Tool::Parse. An option may be unknown only because the model is unreadable, so it says that
  // too.
  std::vector<std::string> Parse(size_t fewest_arguments) const;
  // Call after parsing. Throws what reading it threw.
  Model Take();

 private:
  Tool& tool_;
  Model model_;
  std::unique_ptr<ModelKind> kind_;
  std::optional<Error> failure_;
};

}  // namespace hone
