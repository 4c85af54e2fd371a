#pragma once

#include <memory>
#include <optional>

#include "base/ranks.h"
#include "cluster/exchange.h"
#include "compute/device.h"

namespace hone {

// The ranks of a job that mpirun or srun started.
class Cluster : public Ranks {
 public:
  using Ranks::Ranks;

  // This rank's number among those on its machine, and how many those are.
  virtual int local_rank() const = 0;
  virtual int local_size() const = 0;

  // Collective.
  virtual std::unique_ptr<Exchange> NewExchange(Device& device) = 0;

  // Messages from one rank to another, for any thread. Those of a channel arrive in order.
  enum class Channel { kToServer, kToWorker, kHeartbeat };
  virtual void Send(int to, Channel channel, std::span<const std::byte> message) = 0;
  virtual void Receive(int from, Channel channel, std::span<std::byte> message) = 0;
  // The rank whose message is next, if one is there.
  virtual std::optional<int> NextSender(Channel channel) = 0;

  // Says that all ranks are about to exit, so that a status other than 0 need not abort the job.
  virtual void AgreeToExit() = 0;
};

inline Ranks& RanksOf(Cluster* cluster) { return cluster != nullptr ? *cluster : Ranks::Alone(); }

struct JoinOptions {
  // Whether ranks that share cores divide them, rather than keep their number of threads.
  bool divides_cores = true;
  // A rank that shows no sign of life for this long ends the job.
  int timeout_seconds = 60;
};

// Null unless a launcher started several ranks; fails if it did and they cannot reach each other.
// Call it after the options are parsed. It lasts until the process exits, and an exit with an error
// ends every rank.
Cluster* JoinCluster(const JoinOptions& options = {});

}  // namespace hone
