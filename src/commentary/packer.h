#pragma once

#include <vector>

#include "base/random.h"
#include "commentary/decoder.h"
#include "commentary/packed.h"
#include "compute/buffer.h"

namespace hone::commentary {

// How a batch is cut up. A GPU takes it whole, rounded up to one of few sizes. On a CPU each worker
// takes slices that are small enough for its cache, and nothing is rounded.
struct Slicing {
  static Slicing For(const Device& device, const DecoderShape& shape, const DecoderOptions& options,
                     int most_comments, int64_t most_tokens);

  int workers = 1;
  bool rounds_up = false;
  // A slice's comments all begin within this many tokens.
  int64_t span = 0;
  // The most that a slice holds.
  int comments = 0;
  int64_t rows = 0;
};

// Carries batches to fixed device addresses.
class Packer {
 public:
  Packer(Device& device, const DecoderShape& shape, const DecoderOptions& options,
         int most_comments, int64_t most_tokens);

  // As Decoder::Send. Returns the number of tokens.
  int64_t Send(std::span<const Comment> comments, const Random& dropout, int64_t first_index);

  const Slicing& slicing() const { return slicing_; }
  // Of the batch last sent.
  const std::vector<Slice>& slices() const { return slices_; }

 private:
  int64_t CheckedTokenCount(std::span<const Comment> comments) const;

  DecoderShape shape_;
  int most_comments_;
  int64_t most_tokens_;
  Slicing slicing_;
  Feed<PackedToken> tokens_;
  Feed<PackedComment> comments_;
  std::vector<Slice> slices_;
};

}  // namespace hone::commentary
