#pragma once

#include "base/host_device.h"

namespace hone {

// Rounds to multiples of 1 / scale. The default leaves every value as it is.
class FixedPoint {
 public:
  FixedPoint() = default;
  explicit FixedPoint(double scale) : scale_(scale), step_(1 / scale) {}

  HONE_INLINE explicit operator bool() const { return scale_ != 0; }
  HONE_INLINE float scale() const { return scale_; }
  HONE_INLINE float step() const { return step_; }

  // Ties go to even.
  template <class Lane>
  HONE_INLINE Lane Nearest(const Lane& value) const {
    return *this ? Whole(value * scale_) * step_ : value;
  }

 private:
  // Floats of this size have no fraction, so the sum rounds it away.
  template <class Lane>
  HONE_INLINE static Lane Whole(const Lane& value) {
    constexpr float kLarge = 0x1.8p23F;
    return (value + kLarge) - kLarge;
  }

  float scale_ = 0;
  float step_ = 0;
};

}  // namespace hone
