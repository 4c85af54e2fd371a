#pragma once

#include "commentary/branches.h"
#include "commentary/decoder.h"
#include "commentary/sampler.h"

namespace hone::commentary {

// Room for the logits of some rows, with a stride that lets a GPU move 8 at once.
MatrixBuffer NewLogits(Device& device, int64_t rows, int vocabulary, ElementType type);

// The logits and their loss, a bounded number of rows at a time.
class TokenLoss {
 public:
  TokenLoss(const Blueprint& blueprint, const DecoderOptions& options);

  // Queues adding to the metrics of decoder.h. Unless `of_outputs` is empty, it also assigns that
  // and adds to the embedding's gradient, both times kGradientScale.
  void Add(const Slice& slice, const Matrix& outputs, double* metrics,
           const Matrix& of_outputs) const;

 private:
  Device& device_;
  Weight embedding_;
  float label_smoothing_;
  MatrixBuffer logits_;
  Buffer<float> hits_;
};

// Draws a token for each row of fp32 logits, by the `noise` of its token, and waits for the device.
// `logits` and `scratch` come from NewLogits and are overwritten, and `drawn` has room for all
// rows.
std::vector<int32_t> DrawTokens(Device& device, const SamplingOptions& options,
                                const PackedToken* tokens, const Matrix& logits,
                                const Matrix& scratch, const Buffer<int32_t>& drawn);

}  // namespace hone::commentary
