#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/function_ref.h"

namespace hone {

// MPI's own waits spin, which takes a core from the threads that prepare data. This one spins for a
// moment, and then sleeps for a small share of what it has waited.
inline void PollUntil(FunctionRef<bool()> done) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kSpin = std::chrono::microseconds(200);
  constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(1);
  const Clock::time_point start = Clock::now();
  while (!done()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited > kSpin) std::this_thread::sleep_for(std::min(waited / 32, kLongestSleep));
  }
}

}  // namespace hone
