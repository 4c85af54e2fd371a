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
  // It must end the process.
  using OnSilence = std::function<void(int rank, int seconds)>;

  Heartbeat(Cluster& cluster, int timeout_seconds, OnSilence on_silence);
  ~Heartbeat();

 private:
  void Run(int timeout_seconds, const OnSilence& on_silence);

  Cluster& cluster_;
  std::promise<void> stop_;
  std::future<void> stopped_ = stop_.get_future();
  std::thread thread_;
};

}  // namespace hone
