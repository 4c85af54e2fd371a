#pragma once

// Probabilities of paths, each as a mantissa and an exponent of its own. Unlike one scale for a
// frame, that cannot lose a path that is far behind now and wins later; unlike logarithms, it needs
// no exp or log on the way through a lattice.

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/host_device.h"

namespace hone::speech {

inline constexpr int kDoubleBias = 1023;
inline constexpr int kDoubleFractionBits = 52;

// For a whole number; 0 if it is too small for a double.
HONE_INLINE double TwoToThe(double power) {
  power = power > -kDoubleBias ? power : -kDoubleBias;
  power = power < kDoubleBias ? power : kDoubleBias;
  return std::bit_cast<double>((static_cast<int64_t>(power) + kDoubleBias) << kDoubleFractionBits);
}

struct alignas(8) ArcWeight {
  float mantissa;
  float exponent;

  HONE_INLINE static ArcWeight OfLog(double log_weight) {
    const double power = log_weight * M_LOG2E;
    const double whole = floor(power);
    return {exp2f(static_cast<float>(power - whole)), static_cast<float>(whole)};
  }
};

// A set of paths, empty at first, with their total weight and their mean count of marked arcs.
struct PathSum {
  double mantissa = 0;
  double exponent = -1e300;
  double marks = 0;

  HONE_INLINE static PathSum OfEmptyPath() { return {1, 0, 0}; }

  HONE_INLINE PathSum Then(ArcWeight weight, bool marked) const {
    return {mantissa * weight.mantissa, exponent + weight.exponent, marks + (marked ? 1 : 0)};
  }
  HONE_INLINE PathSum Then(const PathSum& rest) const {
    return {mantissa * rest.mantissa, exponent + rest.exponent, marks + rest.marks};
  }
  // The weight over that of `whole`, and the marks beyond its marks.
  HONE_INLINE PathSum Against(const PathSum& whole) const {
    return {mantissa / whole.mantissa, exponent - whole.exponent, marks - whole.marks};
  }

  HONE_INLINE double Weight() const { return mantissa * TwoToThe(exponent); }
  HONE_INLINE double LogWeight() const { return log(mantissa) + exponent * M_LN2; }
};

class PathAdder {
 public:
  HONE_INLINE void Add(const PathSum& paths) {
    const double exponent = paths.exponent > sum_.exponent ? paths.exponent : sum_.exponent;
    const double kept = TwoToThe(sum_.exponent - exponent);
    const double added = paths.mantissa * TwoToThe(paths.exponent - exponent);
    sum_ = {sum_.mantissa * kept + added, exponent, sum_.marks * kept + added * paths.marks};
  }

  // With a mantissa from 1 to 2.
  HONE_INLINE PathSum Total() const {
    if (sum_.mantissa == 0) return {};
    const auto shift = static_cast<double>(
        (std::bit_cast<int64_t>(sum_.mantissa) >> kDoubleFractionBits) - kDoubleBias);
    return {sum_.mantissa * TwoToThe(-shift), sum_.exponent + shift, sum_.marks / sum_.mantissa};
  }

 private:
  // Its marks are still multiplied by its mantissa.
  PathSum sum_;
};

}  // namespace hone::speech
