#include "policy/convolutions.h"

#include "base/build_config.h"
#include "base/error.h"
#include "policy/fused_convolutions.h"

namespace hone::policy {
namespace {

ConvolutionMaker MakerFor(const Device& device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return kNewCudnnConvolutions;
  }
  return NewWinogradConvolutions;
}

}  // namespace

bool CanConvolve(const Device& device) { return MakerFor(device) != nullptr; }

std::unique_ptr<Convolutions> NewConvolutions(Device& device, const Partition& partition,
                                              std::vector<Filter> filters) {
  if (!CanConvolve(device)) {
    Fail(
        "a policy network needs cuDNN on a GPU, and this build has none: install it and build "
        "again, or give --use-gpu=no");
  }
  return MakerFor(device)(device, partition, std::move(filters));
}

std::unique_ptr<FusedConvolutions> NewFusedConvolutions(Device& device, int capacity,
                                                        const std::vector<Filter>& filters) {
  if constexpr (kBuiltWithCuda) {
    if (device.operand_type() == ElementType::kHalf) {
      return NewTensorCoreConvolutions(device, capacity, filters);
    }
  }
  return nullptr;
}

}  // namespace hone::policy
