#pragma once

#include "base/host_device.h"

namespace hone::kge {

enum class Scorer { kComplEx, kDistMult, kCp, kSimplE, kRescal, kTucker, kTransE, kRotatE, kConvE };

// ConvE lays a subject above a relation as one square image, and slides 3x3 filters over it.
struct ConvolutionShape {
  static constexpr int kFilterSide = 3;
  static constexpr int kTaps = kFilterSide * kFilterSide;
  static constexpr int kChannels = 32;

  int image_side;

  HONE_INLINE int output_side() const { return image_side - kFilterSide + 1; }
  HONE_INLINE int positions() const { return output_side() * output_side(); }
};

}  // namespace hone::kge
