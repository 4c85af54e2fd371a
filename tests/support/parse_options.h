#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/command_line.h"

namespace hone::testing {

inline void ApplyLine(std::string_view line, OptionSet& options) {
  const std::vector<std::string_view> words = Split(line);
  CommandLine({words.begin(), words.end()}).ApplyTo(options);
}

// A struct of options from a command line such as "--optimizer=sgd --l2=0.1", after its Finish if
// it has one.
template <class Options>
Options ParseOptions(std::string_view line, const OptionValues& defaults = {}) {
  Options parsed;
  OptionSet options;
  parsed.Register(options);
  for (const auto& [name, value] : defaults) options.SetDefault(name, value);
  ApplyLine(line, options);
  if constexpr (requires { parsed.Finish(options); }) parsed.Finish(options);
  return parsed;
}

// The same without Finish, from words that may hold spaces.
template <class Options>
Options ParseWords(const std::vector<std::string>& words) {
  Options parsed;
  OptionSet options;
  parsed.Register(options);
  CommandLine(words).ApplyTo(options);
  return parsed;
}

}  // namespace hone::testing
