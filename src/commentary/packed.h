#pragma once

// Comments as the decoder's kernels see them: their tokens end to end, one in each row.

#include "commentary/comment.h"
#include "compute/dropout.h"

namespace hone::commentary {

struct PackedToken {
  static constexpr int32_t kNoLabel = -1;

  // The token before this one. The pad token, as at the start of a comment, is a zero vector.
  int32_t input = 0;
  // None in the rows that only round a batch up.
  int32_t label = kNoLabel;
  int32_t position = 0;
  // The first counter of this row's random numbers.
  uint32_t noise = 0;
};

struct PackedComment {
  Subject subject;
  // Which of the remembered moves is this comment's.
  int32_t memory = 0;
  int32_t first_row = 0;
  int32_t length = 0;
  // Its rows among the keys of self-attention. The last `length` belong to the rows above, and any
  // before those come from a cache.
  int32_t first_key = 0;
  int32_t keys = 0;
  uint32_t noise = 0;
};

// Whole comments, in device memory, that go through the decoder together.
struct Slice {
  const PackedToken* tokens = nullptr;
  const PackedComment* comments = nullptr;
  int comment_count = 0;
  int64_t rows = 0;
  // At most this many of the last rows are padding.
  int most_padding = 0;
};

// No mask is stored: the backward pass draws it again.
struct Dropout {
  static constexpr uint32_t kSiteDistance = 0x9e3779b9;

  float rate = 0;
  // Another for each place in the decoder.
  uint32_t site = 0;

  template <class Lane>
  HONE_INLINE Lane Factor(uint32_t counter) const {
    if (rate == 0) return 1.0F;
    return DropoutFactor<Lane>(rate, counter + site * kSiteDistance);
  }
};

}  // namespace hone::commentary
