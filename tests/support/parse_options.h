#pragma once

#include <string_view>

#include "base/command_line.h"

namespace hone::testing {

// A finished struct of options, from a command line such as "--optimizer=sgd --l2=0.1".
template <class Options>
Options ParseOptions(std::string_view line, const OptionValues& defaults = {}) {
  Options parsed;
  OptionSet options;
  parsed.Register(options);
  for (const auto& [name, value] : defaults) options.SetDefault(name, value);
  const std::vector<std::string_view> words = Split(line);
  CommandLine({words.begin(), words.end()}).ApplyTo(options);
  parsed.Finish(options);
  return parsed;
}

}  // namespace hone::testing
