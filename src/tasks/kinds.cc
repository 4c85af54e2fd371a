#include "tasks/kinds.h"

#include "commentary/architecture.h"
#include "commentary/kind.h"
#include "nnue/kind.h"
#include "policy/architecture.h"
#include "policy/kind.h"
#include "speech/kind.h"
#include "speech/model_tensors.h"
#include "tasks/model_file.h"

namespace hone {
namespace {

struct KindEntry {
  // As in a model's header.
  std::string_view name;
  std::unique_ptr<ModelKind> (*open)(const Model& model);
};

std::unique_ptr<ModelKind> NewNnueKind(const Model& model) {
  return nnue::NewKind(nnue::Architecture::FromHeader(model.header, model.source));
}

constexpr KindEntry kKinds[] = {{nnue::kKindName, NewNnueKind},
                                {policy::kKindName, policy::NewKind},
                                {commentary::kKindName, commentary::NewKind},
                                {speech::kKindName, speech::NewKind}};

std::unique_ptr<ModelKind> KindOf(const Model& model) {
  for (const KindEntry& kind : kKinds) {
    if (kind.name == model.header.kind) return kind.open(model);
  }
  Fail("{}: this tool does not handle models of kind {}", model.source, Excerpt(model.header.kind));
}

}  // namespace

ModelArgument::ModelArgument(Tool& tool) : tool_(tool) {
  const std::vector<std::string> arguments = tool.PeekArguments();
  try {
    if (!arguments.empty()) {
      model_ = ReadAnyModel(arguments.front());
      kind_ = KindOf(model_);
    }
  } catch (const Error& error) {
    failure_ = error;
  }
  if (!kind_) kind_ = nnue::NewKind({});
}

std::vector<std::string> ModelArgument::Parse(size_t fewest_arguments) const {
  try {
    return tool_.Parse(fewest_arguments, Tool::kAny);
  } catch (const UsageError&) {
    if (failure_) Warn("the model decides which options there are, and: {}", failure_->what());
    throw;
  }
}

Model ModelArgument::Take() {
  if (failure_) throw Error(*failure_);
  return std::move(model_);
}

}  // namespace hone
