#include "cluster/shared_gpus.h"

#include <set>

#include "base/build_config.h"
#include "base/log.h"
#include "compute/cuda/open_gpu.h"

namespace hone {

void WarnOfSharedGpus(Ranks& ranks, Device& device) {
  std::string own;
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) own = cuda::UuidOf(device);
  }
  std::vector<std::string> uuids = ranks.Gather(own);
  std::erase(uuids, "");
  const size_t gpus = std::set(uuids.begin(), uuids.end()).size();
  if (gpus == uuids.size() || !ranks.leads()) return;
  Warn("{} ranks share {} GPU{}, which is no faster than one rank for each", uuids.size(), gpus,
       gpus == 1 ? "" : "s");
}

}  // namespace hone
