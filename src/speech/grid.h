#pragma once

#include <span>
#include <string>
#include <vector>

#include "kaldi/example.h"

namespace hone::speech {

// The rows of a node in a minibatch: every sequence at every one of some times. On the device they
// lie frame by frame, so the row of sequence s at times[f] is f * sequences + s, and a shift in
// time is a shift of rows.
struct Grid {
  int sequences = 0;
  // Ascending.
  std::vector<int32_t> times;

  // Fails, naming `what`, unless the indexes are a whole grid in some order.
  static Grid Of(std::span<const kaldi::Index> indexes, const std::string& what);

  // The place of a time in `times`, or -1.
  int FrameOf(int32_t time) const;
  int64_t rows() const { return sequences * static_cast<int64_t>(times.size()); }
};

// The place of a time among ascending ones, or -1.
int PlaceOf(std::span<const int32_t> times, int32_t time);

}  // namespace hone::speech
