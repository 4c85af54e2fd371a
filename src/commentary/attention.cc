#include "commentary/attention.h"

#include "commentary/branch_kernels.h"
#include "compute/map.h"

namespace hone::commentary {
namespace {

void ClearPadding(Device& device, const Slice& slice, const Matrix& matrix) {
  const int64_t first = slice.rows - slice.most_padding;
  Map(device, {slice.most_padding, matrix.cols, matrix.aligned()},
      ClearPaddingOp{slice.tokens + first, matrix.Rows(first, slice.most_padding)});
}

}  // namespace

void Attend(Device& device, const Attention& attention) {
  ClearPadding(device, attention.slice, attention.outputs);
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return AttendOnGpu(device, attention);
  }
  AttendOnCpu(attention);
}

void AttendBackward(Device& device, const Attention& attention,
                    const AttentionGradients& gradients) {
  const int size = attention.outputs.cols / attention.heads;
  const Matrix outputs = attention.outputs.Reshaped(size);
  SumRows(device, {outputs.rows, size}, ProductOp{outputs, gradients.outputs.Reshaped(size)},
          gradients.dots);
  ClearPadding(device, attention.slice, gradients.queries);
  if (attention.over == Attention::Over::kEarlierTokens) {
    ClearPadding(device, attention.slice, gradients.keys);
    ClearPadding(device, attention.slice, gradients.values);
  }
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return AttendBackwardOnGpu(device, attention, gradients);
  }
  AttendBackwardOnCpu(attention, gradients);
}

}  // namespace hone::commentary
