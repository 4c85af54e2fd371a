#pragma once

#include <source_location>

namespace hone {

// For tools with work to save: SIGINT, SIGTERM, SIGHUP and SIGUSR1 then only set a flag, which
// the tool polls. A second SIGINT ends the process at once.
void CatchStopSignals();

// The signal that asked this process to stop, or 0.
int StopSignal();

void ThrowIfStopped(std::source_location where = std::source_location::current());

}  // namespace hone
