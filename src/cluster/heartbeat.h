#pragma once

#include <functional>
#include <future>
#include <thread>

#include "cluster/cluster.h"

namespace hone {

// Each rank watches the one before it, from a thread of its own. So a machine that fails or freezes
// is noticed even while everybody waits for it in a collective, and slow work is no alarm.
class Heartbeat {
 public:
  // `on_silence` gets the silent rank, and must end the process.
  Heartbeat(Cluster& cluster, int timeout_seconds, std::function<void(int)> on_silence);
  ~Heartbeat();

 private:
  void Run(int timeout_seconds, const std::function<void(int)>& on_silence);

  Cluster& cluster_;
  std::promise<void> stop_;
  std::future<void> stopped_ = stop_.get_future();
  std::thread thread_;
};

}  // namespace hone
