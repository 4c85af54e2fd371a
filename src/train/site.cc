#include "train/site.h"

#include <cerrno>

#include "base/log.h"
#include "base/threads.h"
#include "cluster/shared_gpus.h"
#include "nnet/model.h"
#include "train/cluster_options.h"

namespace hone {

Site::Site(const OptionSet& parsed, const ClusterOptions& options)
    : cluster_(JoinCluster({!parsed.Given("num-threads"), options.rank_timeout})) {
  if (ranks().leads()) return;
  SetProgramName(fmt::format("{}@{}", program_invocation_short_name, ranks().rank()));
  // Until the first step, its warnings would only repeat the leader's.
  if (Verbosity() <= 0) SetVerbosity(-2);
}

std::unique_ptr<Output> Site::OpenModelOutput(const std::string& name) {
  return ranks().leads() ? hone::OpenModelOutput(name) : std::make_unique<Output>(&unwritten_);
}

std::unique_ptr<Device> Site::OpenDevice(DeviceOptions options) const {
  if (cluster_ == nullptr) return hone::OpenDevice(options);
  options.local_rank = cluster_->local_rank();
  options.local_ranks = cluster_->local_size();
  std::unique_ptr<Device> device = hone::OpenDevice(options);
  WarnOfSharedGpus(*cluster_, *device);
  if (device->is_gpu() && AvailableCores() == 1) {
    Warn(
        "This rank is bound to one core, which may not keep its GPU busy; give mpirun --bind-to "
        "none, or srun --cpus-per-task");
  }
  return device;
}

}  // namespace hone
