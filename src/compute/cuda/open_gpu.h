#pragma once

#include <memory>
#include <string>

#include "compute/device_options.h"

namespace hone::cuda {

struct OpenResult {
  std::unique_ptr<Device> device;
  // Why there is no device, as a clause.
  std::string failure;
  // Another job holds every GPU, so that waiting may help.
  bool busy = false;
};

// Takes the first visible GPU that can be opened. One of several ranks on a machine tries only its
// own: its local rank modulo those that it sees, which may be one if the launcher deals them out.
OpenResult OpenGpu(const DeviceOptions& options);

// Bytes that tell a GPU from all others, on any machine.
std::string UuidOf(Device& gpu);

}  // namespace hone::cuda
