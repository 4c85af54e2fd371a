#pragma once

#include <memory>

#include "compute/device.h"

namespace hone::cpu {

// The host, with the threads of base/threads.h. Its device memory is ordinary memory.
std::unique_ptr<Device> NewDevice();

}  // namespace hone::cpu
