#pragma once

#include <ctime>

namespace hone {

class Stopwatch {
 public:
  double Seconds() const { return Now() - start_; }
  void Restart() { start_ = Now(); }

 private:
  static double Now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
  }

  double start_ = Now();
};

}  // namespace hone
