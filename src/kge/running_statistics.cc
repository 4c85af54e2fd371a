#include "kge/running_statistics.h"

#include "cluster/exchange.h"
#include "compute/matrix_ops.h"

namespace hone::kge {

RunningStatistics::RunningStatistics(Device& device, const Architecture& net,
                                     const Parameters& parameters)
    : device_(device) {
  // A fresh layout, since the run's may have frozen other tensors too.
  const Layout layout = net.MakeLayout();
  size_t size = 0;
  for (const Segment& segment : layout.segments()) {
    if (segment.rate != 0) continue;
    parts_.push_back(
        {parameters.weights.data() + segment.offset, size, segment.size * sizeof(float)});
    size += segment.size;
  }
  if (size > 0) copy_ = Buffer<float>(device, size);
}

void RunningStatistics::Save() const {
  for (const Part& part : parts_)
    device_.Copy(copy_.data() + part.offset, part.weights, part.bytes);
}

void RunningStatistics::Pool(Exchange& exchange, float share) const {
  if (parts_.empty()) return;
  const Matrix copy = Matrix::Of(copy_.data(), 1, static_cast<int>(copy_.size()));
  AddScaled(device_, copy, share - 1, copy);
  exchange.Sum({copy_.data(), copy.cols});
  exchange.Join();
}

void RunningStatistics::Restore() const {
  for (const Part& part : parts_)
    device_.Copy(part.weights, copy_.data() + part.offset, part.bytes);
}

}  // namespace hone::kge
