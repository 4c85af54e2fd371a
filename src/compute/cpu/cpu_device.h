#pragma once

#include <memory>
#include <mutex>

#include "compute/device.h"

namespace hone::cpu {

// The host, with the threads of base/threads.h. Its device memory is ordinary memory.
std::unique_ptr<Device> NewDevice();

// Hold this around a call of OpenBLAS. Its build without threads returns wrong results when two
// threads call it at once.
std::unique_lock<std::mutex> LockBlas();

}  // namespace hone::cpu
