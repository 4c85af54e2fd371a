#pragma once

#include <string>
#include <vector>

#include "base/options.h"

namespace hone {

// Applies every --config file and then the other options, by Kaldi's rules, and returns the
// positional arguments. `options` must not hold an option named "config".
std::vector<std::string> ParseCommandLine(const std::vector<std::string>& words,
                                          OptionSet& options);

// The positional arguments alone.
std::vector<std::string> ArgumentsOf(const std::vector<std::string>& words);

// Reads one --name=value a line; `#` starts a comment.
void ReadConfigFile(const std::string& path, OptionSet& options);

// Every option with its help and default, by section.
std::string DescribeOptions(const OptionSet& options);

}  // namespace hone
