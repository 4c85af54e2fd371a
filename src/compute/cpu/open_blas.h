#pragma once

#include <mutex>

#include "base/shared_library.h"

namespace hone::cpu {

// For HONE_IMPORT. Its functions run on the calling thread alone.
const SharedLibrary& OpenBlas();

// Hold this around a call of OpenBLAS. Its build without threads returns wrong results when two
// threads call it at once.
std::unique_lock<std::mutex> LockBlas();

}  // namespace hone::cpu
