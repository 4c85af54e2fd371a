#pragma once

// The process has one pool of threads, shared by parallel loops and background tasks.

#include <cstdint>
#include <functional>
#include <memory>

#include "base/function_ref.h"

namespace hone {

// The cores that this process may use.
int AvailableCores();

// Must not be called while the pool has work.
void SetThreadCount(int count);
int ThreadCount();

// Calls body(0) ... body(count - 1) in any order, and rethrows an exception from any of them.
// While it waits, the caller works on this loop only.
void ParallelFor(int64_t count, FunctionRef<void(int64_t)> body);

// Work that runs on spare threads until someone waits for it. With one thread it runs in Wait.
class BackgroundTask {
 public:
  BackgroundTask();
  // Cancels what has not begun, the rest of the task's parallel loops too, and waits.
  ~BackgroundTask();

  void Start(std::function<void()> work);
  // Helps to finish everything started so far, and rethrows its exception.
  void Wait();

 private:
  struct Group;
  std::unique_ptr<Group> group_;
};

}  // namespace hone
