#pragma once

// Masks for dropout and the like. None is stored: the backward pass draws it again from the key.

#include "compute/lane.h"
#include "compute/matrix.h"
#include "speech/step_key.h"

namespace hone::speech {

template <class Mask>
struct ScaleOp {
  Matrix in;
  Matrix out;
  Mask mask;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    out.Store(row, col, in.Load<Lane>(row, col) * mask.template At<Lane>(row, col));
  }
};

struct FixedMask {
  float factor;
  // May be null.
  const float* columns;

  template <class Lane>
  HONE_INLINE Lane At(int64_t /*row*/, int col) const {
    return columns != nullptr ? Lane::Load(columns + col) : Lane(factor);
  }
};

// Says which rows share their random numbers. `blocks` rows make one row of the node.
struct MaskKeys {
  static constexpr int kEveryFrame = 1;
  static constexpr int kWholeSequence = 0;

  const StepKey* step;
  int node;
  uint32_t sequences;
  uint32_t blocks;
  const int32_t* times;
  int period;

  HONE_INLINE uint32_t FrameOf(int64_t row) const {
    return static_cast<uint32_t>(row) / blocks / sequences;
  }
  HONE_INLINE Random Of(int64_t row) const {
    const uint64_t sequence =
        step->first_sequence + static_cast<uint32_t>(row) / blocks % sequences;
    const int32_t time = times[FrameOf(row)];
    const int32_t stretch = period == 0 ? 0 : (time < 0 ? time - period + 1 : time) / period;
    return step->random.Fork(node).Fork(sequence << 32 | static_cast<uint32_t>(stretch));
  }
};

struct DropoutMask {
  MaskKeys keys;
  float proportion;
  // For what is not dropped.
  float factor;
  bool whole_rows;
  // Uniform within 1 +- 2 * proportion.
  bool continuous;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    const auto first = static_cast<uint32_t>(keys.Of(row).Bits(0));
    const Lane uniform = whole_rows ? Lane(UniformOf(first)) : Lane::Uniform(first + col);
    if (continuous) return uniform * (4 * proportion) + (1 - 2 * proportion);
    return Select(uniform < proportion, Lane(0.0F), Lane(factor));
  }
};

// SpecAugment: zeroes a band of columns, which may wrap around. Each further region comes from
// swapping two opposite quarters of the columns.
struct FrequencyMask {
  MaskKeys keys;
  int cols;
  int widest_band;
  int regions;

  template <class Lane>
  HONE_INLINE Lane Wrapped(const Lane& place) const {
    const float size = cols;
    return Select(place < 0.0F, place + size, Select(place < size, place, place - size));
  }

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    Random random = keys.Of(row);
    Lane place = Lane::Iota() + static_cast<float>(col);
    const float half = cols >> 1;
    const float quarter = cols >> 2;
    for (int region = 1; region < regions; ++region) {
      const float start = random.Below(cols);
      const Lane ahead = Wrapped(place - start);
      const Lane swapped = Wrapped(Lane(start + half) - ahead);
      const Lane nearest = Min(ahead, Wrapped(Lane(half) - ahead));
      place = Select(nearest < quarter, swapped, place);
    }
    const float start = random.Below(cols);
    const float width = random.Below(widest_band + 1);
    return Select(Wrapped(place - start) < width, Lane(0.0F), Lane(1.0F));
  }
};

// SpecAugment: runs of kept and of zeroed frames take turns.
struct TimeMask {
  MaskKeys keys;
  float proportion;
  int longest_zeroed;
  int longest_kept;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int /*col*/) const {
    Random random = keys.Of(row);
    bool kept = random.Uniform() >= proportion;
    for (int64_t frame = keys.FrameOf(row);; kept = !kept) {
      frame -= 1 + static_cast<int64_t>(random.Below(kept ? longest_kept : longest_zeroed));
      if (frame < 0) return kept ? 1.0F : 0.0F;
    }
  }
};

}  // namespace hone::speech
