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

// Takes the first visible GPU that can be opened.
OpenResult OpenGpu(const DeviceOptions& options);

}  // namespace hone::cuda
