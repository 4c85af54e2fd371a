#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"

namespace hone {

// The options of a command line in the order in which Kaldi's rules apply them: those of every
// --config file, then the others. A config file holds one --name=value a line, and `#` starts a
// comment. It is read once, so it may be a pipe.
class CommandLine {
 public:
  explicit CommandLine(const std::vector<std::string>& words);

  // `options` must not hold an option named "config".
  void ApplyTo(OptionSet& options) const;
  // Passes over the options that the set does not have.
  void ApplyKnownTo(OptionSet& options) const;

 private:
  struct Setting {
    std::string name;
    std::optional<std::string> value;
    // Its config file and line, for messages.
    std::string place;
  };

  void ReadConfigFile(const std::string& path);
  static void Apply(const Setting& setting, OptionSet& options);

  std::vector<Setting> settings_;
};

// The positional arguments.
std::vector<std::string> ArgumentsOf(const std::vector<std::string>& words);

// Every option with its help and default, by section.
std::string DescribeOptions(const OptionSet& options);

}  // namespace hone
