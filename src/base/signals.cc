#include "base/signals.h"

#include <atomic>
#include <csignal>

#include "base/exception.h"

namespace hone {
namespace {

std::atomic<int> stop_signal = 0;

void RememberSignal(int signal) { stop_signal = signal; }

}  // namespace

void CatchStopSignals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Started by nohup.
    action.sa_handler = RememberSignal;
    action.sa_flags = SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0);
    sigaction(signal, &action, nullptr);
  }
}

int StopSignal() { return stop_signal; }

void ThrowIfStopped(std::source_location where) {
  if (StopSignal() != 0) throw Stopped(StopSignal(), where);
}

}  // namespace hone
