#pragma once

#include "base/options.h"

namespace hone {

// The options that `settings` register, by name.
template <class Settings>
OptionValues ValuesOf(Settings settings) {
  OptionSet options;
  settings.Register(options);
  return options.Values();
}

}  // namespace hone
