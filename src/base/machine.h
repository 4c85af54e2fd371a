#pragma once

// How much of the machine this process may use.

#include <cstdint>
#include <string>

namespace hone {

// The tightest limits of the process's control group and of those above it, in version 1 or 2.
struct GroupLimits {
  // A quota of CPU time, rounded up.
  uint64_t cores = UINT64_MAX;
  uint64_t bytes = UINT64_MAX;

  // `root` holds proc/ and sys/.
  static GroupLimits Read(const std::string& root = "");
};

// The least of the machine's memory, the control group's limit, `ulimit -v` and `ulimit -d`.
uint64_t MemoryLimit();

// For defaults: `bytes`, or one of so many equal parts of MemoryLimit if that is less.
uint64_t FitToMemory(uint64_t bytes, int parts);

// Before filling a large block. The kernel grants more than there is, and then kills the process
// without a word.
void RequireMemory(uint64_t bytes);

}  // namespace hone
