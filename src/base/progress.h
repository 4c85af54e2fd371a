#pragma once

#include <string>
#include <string_view>

#include "base/stopwatch.h"

namespace hone {

// A bar with the rate and the time left on a terminal; a log line now and then elsewhere.
class Progress {
 public:
  // `total` is 0 when unknown. `start` is what an earlier run has done.
  Progress(std::string_view unit, double total, double start = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Cheap enough to call a thousand times a second. For one thread at a time.
  void Update(double done, std::string_view note = {});

 private:
  std::string unit_;
  double total_;
  double start_;
  bool on_terminal_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

// Such as 950, 12.3k or 4.56M.
std::string FormatCount(double count);
// Such as 0:07 or 12:03:59.
std::string FormatDuration(double seconds);

}  // namespace hone
