#include "cluster/heartbeat.h"

#include <algorithm>
#include <array>

#include "base/signals.h"

namespace hone {
namespace {

// A launcher may send a stop signal because a rank has died, and then no checkpoint can follow.
constexpr int kSecondsWhenStopping = 5;

}  // namespace

Heartbeat::Heartbeat(Cluster& cluster, int timeout_seconds, OnSilence on_silence)
    : cluster_(cluster), thread_(&Heartbeat::Run, this, timeout_seconds, std::move(on_silence)) {}

Heartbeat::~Heartbeat() {
  stop_.set_value();
  thread_.join();
}

// Silence is counted in beats, not by the clock, so that a whole job may be suspended.
void Heartbeat::Run(int timeout_seconds, const OnSilence& on_silence) {
  constexpr auto kChannel = Cluster::Channel::kHeartbeat;
  const int next = (cluster_.rank() + 1) % cluster_.size();
  const int before = (cluster_.rank() + cluster_.size() - 1) % cluster_.size();
  std::array<std::byte, 1> beat = {};
  int missed = 0;
  do {
    cluster_.Send(next, kChannel, beat);
    for (++missed; cluster_.NextSender(kChannel); missed = 0) {
      cluster_.Receive(before, kChannel, beat);
    }
    if (StopSignal() != 0) timeout_seconds = std::min(timeout_seconds, kSecondsWhenStopping);
    if (missed > timeout_seconds) on_silence(before, missed - 1);
  } while (stopped_.wait_for(std::chrono::seconds(1)) == std::future_status::timeout);
}

}  // namespace hone
