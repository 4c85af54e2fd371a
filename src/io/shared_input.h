#pragma once

#include <string>

#include "base/ranks.h"

namespace hone {

// With several ranks, refuses an input that only one of them would get: standard input, a named
// pipe or a device. A command will do, since each rank runs its own.
void CheckEveryRankCanRead(const std::string& name, const Ranks& ranks);

}  // namespace hone
