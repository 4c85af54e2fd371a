#include "commentary/packer.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/round_up.h"
#include "base/threads.h"
#include "commentary/tokens.h"

namespace hone::commentary {
namespace {

// 16 sizes between one power of two and the next, so that about 2% of the rows are padding.
int RoundingStep(int64_t tokens) {
  return std::max<int>(32, std::bit_floor(static_cast<uint64_t>(tokens)) / 16);
}

int64_t RoundedUp(int64_t tokens) { return RoundUp(tokens, RoundingStep(tokens)); }

// Each worker but the first needs gradients of its own. A model that is too large for that has
// products large enough to be shared among the threads.
bool CanAffordWorkers(const DecoderShape& shape, const DecoderOptions& options) {
  Layout layout;
  shape.AddSegments(layout);
  return layout.size() * (ThreadCount() - 1) <= options.most_copied_gradients;
}

void PackTokens(std::span<const int32_t> ids, Random& noise, PackedToken* to) {
  for (int32_t position = 0; position < std::ssize(ids); ++position) {
    to[position] = {position == 0 ? kPadToken : ids[position - 1], ids[position], position,
                    static_cast<uint32_t>(noise.Next())};
  }
}

}  // namespace

Slicing Slicing::For(const Device& device, const DecoderShape& shape, const DecoderOptions& options,
                     int most_comments, int64_t most_tokens) {
  if (device.is_gpu()) return {1, true, most_tokens, most_comments, RoundedUp(most_tokens)};
  constexpr int kTokensPerThread = 384;
  constexpr int kCommentsPerThread = 64;
  const int workers = CanAffordWorkers(shape, options) ? ThreadCount() : 1;
  const int threads_per_worker = ThreadCount() / workers;
  const int64_t span = kTokensPerThread * threads_per_worker;
  return {std::min(workers, most_comments), false, span,
          std::min(kCommentsPerThread * threads_per_worker, most_comments),
          std::min(span + shape.max_length, most_tokens)};
}

Packer::Packer(Device& device, const DecoderShape& shape, const DecoderOptions& options,
               int most_comments, int64_t most_tokens)
    : shape_(shape),
      most_comments_(most_comments),
      most_tokens_(most_tokens),
      slicing_(Slicing::For(device, shape, options, most_comments, most_tokens)),
      tokens_(device, RoundedUp(most_tokens)),
      comments_(device, most_comments) {}

int64_t Packer::CheckedTokenCount(std::span<const Comment> comments) const {
  int64_t count = 0;
  for (const Comment& comment : comments) {
    if (comment.tokens.empty() || std::ssize(comment.tokens) > shape_.max_length) {
      Fail("expected a comment of 1 to {} tokens, found {}", shape_.max_length,
           comment.tokens.size());
    }
    for (const int32_t id : comment.tokens) {
      if (id > kPadToken && id < shape_.vocabulary) continue;
      Fail("expected a token from 1 to {}, found {}", shape_.vocabulary - 1, id);
    }
    count += comment.tokens.size();
  }
  if (comments.empty() || std::ssize(comments) > most_comments_ || count > most_tokens_) {
    Fail("expected 1 to {} comments with at most {} tokens, found {} with {}", most_comments_,
         most_tokens_, comments.size(), count);
  }
  return count;
}

int64_t Packer::Send(std::span<const Comment> comments, const Random& dropout,
                     int64_t first_index) {
  const int64_t total = CheckedTokenCount(comments);
  // Equal shares, and equally many for each worker.
  const int64_t shares = DivideUp(total, slicing_.span * slicing_.workers) * slicing_.workers;
  PackedToken* tokens = tokens_.Acquire().data();
  PackedComment* packed = comments_.Acquire().data();
  slices_.clear();
  int64_t row = 0;
  int64_t share = -1;
  for (size_t index = 0; index < comments.size(); ++index) {
    const int64_t previous_share = std::exchange(share, row * shares / total);
    if (share != previous_share || slices_.back().comment_count == slicing_.comments) {
      slices_.push_back({tokens_.device_data() + row, comments_.device_data() + index});
    }
    Slice& slice = slices_.back();
    const auto first = static_cast<int32_t>(slice.rows);
    const auto length = static_cast<int32_t>(comments[index].tokens.size());
    Random noise = dropout.Fork(first_index + index);
    packed[index] = {comments[index].subject,
                     slice.comment_count++,
                     first,
                     length,
                     first,
                     length,
                     static_cast<uint32_t>(noise.Next())};
    PackTokens(comments[index].tokens, noise, tokens + row);
    slice.rows += length;
    row += length;
  }
  if (slicing_.rounds_up) {
    row = RoundedUp(total);
    std::fill(tokens + total, tokens + row, PackedToken());
    slices_.back().rows = row;
    slices_.back().most_padding = RoundingStep(row);
  }
  tokens_.Send(row);
  comments_.Send(comments.size());
  return total;
}

}  // namespace hone::commentary
