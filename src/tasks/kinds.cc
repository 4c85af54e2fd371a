#include "tasks/kinds.h"

#include "nnue/kind.h"

namespace hone {

std::unique_ptr<ModelKind> KindOf(const ModelHeader& header, const std::string& file_name) {
  if (header.kind == nnue::kKindName) {
    return nnue::NewKind(nnue::Architecture::FromHeader(header, file_name));
  }
  Fail("{}: this tool does not handle models of kind {}", file_name, Excerpt(header.kind));
}

ModelArgument::ModelArgument(const Tool& tool) {
  const std::vector<std::string> arguments = tool.PeekArguments();
  try {
    if (!arguments.empty()) {
      model_ = ReadModel(arguments.front());
      kind_ = KindOf(model_.header, model_.source);
    }
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  if (!kind_) kind_ = nnue::NewKind({});
}

Model ModelArgument::Take() {
  if (failure_) std::rethrow_exception(failure_);
  return std::move(model_);
}

}  // namespace hone
