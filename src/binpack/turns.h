// Puts in order some steps of the work that threads do on numbered parts of an input.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <map>
#include <mutex>

#include "base/function_ref.h"

namespace hone::binpack {

class Turns {
 public:
  // Whether every earlier part has taken this turn.
  bool HasCome(uint64_t part, int turn) {
    const std::lock_guard lock(mutex_);
    return next_part_[turn] == part;
  }

  // Waits for that. Throws if an earlier part has failed.
  void Await(uint64_t part, int turn) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return next_part_[turn] == part || failed_part_ < part; });
    if (failed_part_ < part) throw Abandoned();
  }

  void Take(uint64_t part, int turn, FunctionRef<void()> step) {
    Await(part, turn);
    step();
    const std::lock_guard lock(mutex_);
    ++next_part_[turn];
    changed_.notify_all();
  }

  // Takes the exception that is being handled.
  void Fail(uint64_t part) {
    const std::lock_guard lock(mutex_);
    if (part < failed_part_) error_ = std::current_exception();
    failed_part_ = std::min(failed_part_, part);
    changed_.notify_all();
  }

  // That of the earliest part that has failed.
  std::exception_ptr error() {
    const std::lock_guard lock(mutex_);
    return error_;
  }

 private:
  struct Abandoned {};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, uint64_t> next_part_;  // By turn.
  uint64_t failed_part_ = UINT64_MAX;
  std::exception_ptr error_;
};

}  // namespace hone::binpack
