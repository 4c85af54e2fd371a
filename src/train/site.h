#pragma once

#include <memory>
#include <string>

#include "cluster/cluster.h"
#include "compute/device_options.h"
#include "io/output.h"

namespace hone {

struct ClusterOptions;

// Where a trainer runs: on its own, or as one of the ranks that a launcher started.
class Site {
 public:
  // Call after parsing. Joins the others, if there are any, and quietens all but the leader.
  Site(const OptionSet& parsed, const ClusterOptions& options);

  // Null for a process on its own.
  Cluster* cluster() const { return cluster_; }
  Ranks& ranks() const { return RanksOf(cluster_); }

  // Only the leader's leads anywhere.
  std::unique_ptr<Output> OpenModelOutput(const std::string& name);
  std::unique_ptr<Device> OpenDevice(DeviceOptions options) const;

 private:
  Cluster* cluster_;
  std::string unwritten_;
};

}  // namespace hone
