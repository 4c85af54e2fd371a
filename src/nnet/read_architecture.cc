#include "nnet/read_architecture.h"

#include "base/text.h"

namespace hone {

void ReadArchitecture(const ModelHeader& header, const std::string& file_name,
                      std::string_view kind, std::string_view noun, OptionSet& options,
                      FunctionRef<void()> check) {
  if (header.kind != kind) {
    Fail("{}: expected {}, found a model of kind {}", file_name, noun, Excerpt(header.kind));
  }
  try {
    for (const auto& [name, value] : header.architecture) options.Set(name, value);
    check();
  } catch (const UsageError& error) {
    Fail("{}: bad architecture: {}", file_name, error.what());
  }
}

}  // namespace hone
