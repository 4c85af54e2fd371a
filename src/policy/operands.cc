#include "policy/operands.h"

#include <algorithm>

#include "compute/map.h"
#include "policy/operand_kernels.h"
#include "policy/outputs.h"

namespace hone::policy {
namespace {

std::vector<PaddedKernels::Entry> EntriesOf(const Architecture& net, int begin, int end) {
  const std::vector<Stage> stages = net.Stages();
  std::vector<PaddedKernels::Entry> entries;
  for (int stage = begin; stage < end; ++stage) {
    entries.push_back({stages[stage].convolution, Padded(net.channels)});
  }
  return entries;
}

}  // namespace

void ExpandPlanes(Device& device, const games::Planes* planes, const Matrix& squares) {
  Map(device, {squares.rows, squares.cols}, ExpandPlanesOp{planes, squares});
}

PaddedKernels::PaddedKernels(Device& device, const Parameters& parameters,
                             const std::vector<Entry>& entries, Use use, ElementType gradient_type)
    : device_(device),
      parameters_(parameters),
      inputs_(parameters.Weights(entries.front().layer + kKernel).cols) {
  std::vector<int64_t> offsets;
  for (const Entry& entry : entries) {
    const Segment& kernel = parameters.layout[entry.layer + kKernel];
    for (int64_t at = 0; at < kernel.size; at += inputs_) offsets.push_back(kernel.offset + at);
    starts_.push_back(starts_.back() + entry.padded_outputs * kernel.shape[1] * kernel.shape[2]);
    offsets.resize(starts_.back(), -1);
  }
  offsets_ = Buffer<int64_t>(device, offsets);
  weights_ = MatrixBuffer(device, offsets.size(), Padded(inputs_), device.operand_type());
  if (use == Use::kTraining) {
    gradients_ = MatrixBuffer(device, weights_.rows, weights_.cols, gradient_type);
  }
}

void PaddedKernels::Renew() const {
  Map(device_, {weights_.rows, inputs_},
      PadRowsOp{parameters_.weights.data(), offsets_.data(), weights_});
}

void PaddedKernels::AddGradients(int entry, int count, float factor) const {
  const Matrix rows = gradients(entry, count);
  Map(device_, {rows.rows, inputs_},
      AddPaddedRowsOp{rows, factor, offsets_.data() + starts_[entry],
                      parameters_.gradients.data()});
}

StageKernels::StageKernels(Device& device, const Architecture& net, const Parameters& parameters,
                           Use use)
    : stages_(net.Stages().size()),
      stem_(device, parameters, EntriesOf(net, 0, 1), use, device.operand_type()),
      rest_(device, parameters, EntriesOf(net, 1, stages_), use, device.operand_type()) {}

std::vector<Filter> StageKernels::Filters() const {
  std::vector<Filter> filters = {{stem_.weights(0), stem_.gradients(0)}};
  for (int entry = 0; entry < stages_ - 1; ++entry) {
    filters.push_back({rest_.weights(entry), rest_.gradients(entry)});
  }
  return filters;
}

void StageKernels::Renew() const {
  stem_.Renew();
  rest_.Renew();
}

void StageKernels::AddGradients(int first, int end, float factor) const {
  if (first == 0) stem_.AddGradients(0, 1, factor);
  const int after_stem = std::max(first, 1);
  if (after_stem < end) rest_.AddGradients(after_stem - 1, end - after_stem, factor);
}

}  // namespace hone::policy
