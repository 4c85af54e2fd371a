#include "cluster/cluster.h"

#include "base/build_config.h"
#include "cluster/launcher.h"
#include "cluster/mpi_cluster.h"

namespace hone {

Cluster* JoinCluster(const JoinOptions& options) {
  const Launch launch = Launch::FromEnvironment();
  if (launch.processes <= 1) return nullptr;
  if constexpr (kBuiltWithMpi) {
    if (!launch.offers_mpi) launch.Refuse("their launcher does not connect them");
    Cluster& cluster = mpi::Join(options);
    if (cluster.size() == launch.processes) return &cluster;
    launch.Refuse("MPI finds " + std::to_string(cluster.size()));
  } else {
    launch.Refuse("this build has no MPI");
  }
}

}  // namespace hone
