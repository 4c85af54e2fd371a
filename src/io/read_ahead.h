#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <utility>

#include "base/stopwatch.h"
#include "base/threads.h"

namespace hone {

// Calls `read` on a spare thread, if the pool has one, while the caller uses what came before.
// The caller sees the same items, and then the same end or error, as without it.
template <class Item>
class ReadAhead {
 public:
  // `read` returns false at the end. It is called for at least `fewest` items at a time.
  ReadAhead(std::function<bool(Item&)> read, size_t fewest)
      : read_(std::move(read)), fewest_(fewest) {}

  bool Next(Item& item) {
    if (current_.items.empty() && !current_.last) {
      if (ThreadCount() == 1) return read_(item);
      if (!std::exchange(started_, true)) Start();
      task_.Wait();
      std::swap(current_, coming_);
      if (!current_.last) Start();
    }
    if (current_.items.empty()) {
      if (current_.error) std::rethrow_exception(current_.error);
      return false;
    }
    item = std::move(current_.items.front());
    current_.items.pop_front();
    return true;
  }

 private:
  // Long enough to hide the waking of a thread, and short enough to bound the memory.
  static constexpr double kBlockSeconds = 0.002;

  struct Block {
    std::deque<Item> items;
    bool last = false;
    std::exception_ptr error;
  };

  void Start() {
    task_.Start([this] {
      try {
        for (const Stopwatch time;
             coming_.items.size() < fewest_ || time.Seconds() < kBlockSeconds;) {
          Item item;
          coming_.last = !read_(item);
          if (coming_.last) break;
          coming_.items.push_back(std::move(item));
        }
      } catch (...) {
        coming_.error = std::current_exception();
        coming_.last = true;
      }
    });
  }

  std::function<bool(Item&)> read_;
  size_t fewest_;
  bool started_ = false;
  Block current_;
  Block coming_;
  // Last, so that it ends before what it uses.
  BackgroundTask task_;
};

}  // namespace hone
