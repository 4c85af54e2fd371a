#include "commentary/logits.h"

#include "base/error.h"
#include "base/round_up.h"
#include "commentary/logit_kernels.h"
#include "compute/map.h"

namespace hone::commentary {
namespace {

int64_t RowsAtOnce(const Blueprint& blueprint, const DecoderOptions& options) {
  return std::min(blueprint.rows, options.most_logits / blueprint.shape.vocabulary);
}

}  // namespace

MatrixBuffer NewLogits(Device& device, int64_t rows, int vocabulary, ElementType type) {
  MatrixBuffer logits(device, rows, RoundUp(vocabulary, 8), type);
  logits.cols = vocabulary;
  return logits;
}

TokenLoss::TokenLoss(const Blueprint& blueprint, const DecoderOptions& options)
    : device_(blueprint.device),
      embedding_(blueprint.Find(kEmbedding)),
      label_smoothing_(options.label_smoothing),
      logits_(NewLogits(device_, RowsAtOnce(blueprint, options), blueprint.shape.vocabulary,
                        device_.operand_type())),
      hits_(device_, logits_.rows) {}

void TokenLoss::Add(const Slice& slice, const Matrix& outputs, double* metrics,
                    const Matrix& of_outputs) const {
  const SmoothedTarget target(label_smoothing_, logits_.cols);
  for (int64_t first = 0; first < slice.rows; first += logits_.rows) {
    const int64_t rows = std::min(logits_.rows, slice.rows - first);
    const Matrix logits = logits_.Rows(0, rows);
    embedding_.Apply(device_, outputs.Rows(first, rows), logits);
    ForEachRow(device_, {rows, logits.cols},
               TokenLossOp{slice.tokens + first, logits, target, kGradientScale, hits_.data()},
               metrics + Metric::kLoss);
    ForEach(device_, rows, CountHitsOp{hits_.data()}, metrics + Metric::kAccuracy);
    if (!of_outputs) continue;
    embedding_.Backward(device_, outputs.Rows(first, rows), logits, of_outputs.Rows(first, rows));
  }
}

std::vector<int32_t> DrawTokens(Device& device, const SamplingOptions& options,
                                const PackedToken* tokens, const Matrix& logits,
                                const Matrix& scratch, const Buffer<int32_t>& drawn) {
  ForEachRow(device, {logits.rows, logits.cols},
             DrawOp{tokens, logits, scratch, options.top_p, 1 / options.temperature, drawn.data()});
  std::vector<int32_t> ids = drawn.Download();
  ids.resize(logits.rows);
  if (std::ranges::count(ids, DrawOp::kNotFinite) > 0) {
    Fail("the decoder's logits are not finite, so it cannot write a comment");
  }
  return ids;
}

}  // namespace hone::commentary
