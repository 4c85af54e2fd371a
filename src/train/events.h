#pragma once

// TensorBoard's Event messages, each framed as a whole record of an event file.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hone {

struct Scalar {
  std::string tag;
  double value;
};

struct Histogram {
  // Equal buckets over the finite values.
  static Histogram Of(std::span<const float> values);

  double min = 0;
  double max = 0;
  double count = 0;
  double sum = 0;
  double squares = 0;
  std::vector<double> right_edges;
  std::vector<double> counts;
};

// Times are in seconds since 1970.
std::string VersionEvent(double time);
// Makes a reader discard what earlier files hold for `step` and after.
std::string StartEvent(double time, int64_t step);
std::string ScalarEvent(double time, int64_t step, const Scalar& scalar);
std::string HistogramEvent(double time, int64_t step, const std::string& tag,
                           const Histogram& histogram);

}  // namespace hone
