#pragma once

// The frame of every tool:
//
//   int main(int argc, char** argv) {
//     return RunTool(argc, argv, kUsage, [](Tool& tool) {
//       MergeOptions merge;
//       merge.Register(tool.options());
//       const std::vector<std::string> files = tool.Parse(2, Tool::kAny);
//       ...
//     });
//   }

#include <limits>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "base/function_ref.h"
#include "base/log.h"
#include "base/options.h"

namespace hone {

class Tool {
 public:
  static constexpr size_t kAny = std::numeric_limits<size_t>::max();

  Tool(std::vector<std::string> words, std::string_view usage)
      : words_(std::move(words)), usage_(usage) {}

  OptionSet& options() { return options_; }
  // For tools whose options depend on an argument.
  std::vector<std::string> PeekArguments() const;
  // For tools whose options depend on other options: sets those that have been added so far.
  void PeekOptions();
  // Adds the common options, handles --help, and returns the positional arguments.
  std::vector<std::string> Parse(size_t fewest, size_t most);
  uint64_t seed() const { return seed_; }

 private:
  const CommandLine& command_line();

  std::vector<std::string> words_;
  std::string_view usage_;
  std::optional<CommandLine> command_line_;
  OptionSet options_;
  uint64_t seed_ = 0;
  int threads_ = 1;
  int verbosity_ = 0;
  bool print_args_ = true;
  bool help_ = false;
  bool version_ = false;
};

// Runs `body` and turns its outcome into a log line and an exit status. `usage` gives the
// purpose, the arguments and a working example.
int RunTool(int argc, char** argv, std::string_view usage, FunctionRef<void(Tool&)> body);

}  // namespace hone
