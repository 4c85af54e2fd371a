#include "base/fault_in.h"

#include <sys/mman.h>

#include <cstdint>

#include "base/threads.h"

namespace hone {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kBytesPerTask = size_t{8} << 20;
constexpr int kPopulateWrite = 23;  // Older C libraries lack MADV_POPULATE_WRITE.

}  // namespace

void FaultIn(void* memory, size_t bytes) {
  const size_t before = reinterpret_cast<uintptr_t>(memory) % kPageBytes;
  madvise(static_cast<char*>(memory) - before, before + bytes, kPopulateWrite);
}

void FaultInOnAllThreads(void* memory, size_t bytes) {
  if (bytes < 2 * kBytesPerTask) return;
  ParallelFor(static_cast<int64_t>(bytes / kBytesPerTask), [&](int64_t task) {
    FaultIn(static_cast<char*>(memory) + task * kBytesPerTask, kBytesPerTask);
  });
}

}  // namespace hone
