#pragma once

// The decoder in double precision, one comment at a time and with nothing fused or folded.

#include <map>
#include <vector>

#include "commentary/attention.h"
#include "commentary/decoder.h"

namespace hone::commentary {

using Values = std::vector<double>;
using Rows = std::vector<Values>;
using Tensors = std::map<std::string, Values>;

// One head's outputs. The three inputs are that head's alone.
Rows PlainAttention(const AttentionHead& head, Dropout dropout, double scale, const Rows& queries,
                    const Rows& keys, const Rows& values);

struct PlainDecoder {
  // For each token, from those before it.
  Rows Logits(const Comment& comment, Random noise) const;
  // The sums of Metric.
  Values Metrics(std::span<const Comment> comments, const Random& dropout) const;

  DecoderShape shape;
  DecoderOptions options;
  Tensors tensors;
  // 64 rows for each position.
  std::vector<float> encodings;
};

}  // namespace hone::commentary
