#include "compute/cpu/open_blas.h"

#include <cblas.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/error.h"

namespace hone::cpu {
namespace {

// While it lives, the calling thread stays on the core that it is on.
class OneCore {
 public:
  OneCore() {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    pinned_ = sched_getaffinity(0, sizeof(before_), &before_) == 0 &&
              sched_setaffinity(0, sizeof(one), &one) == 0;
  }
  ~OneCore() {
    if (pinned_) sched_setaffinity(0, sizeof(before_), &before_);
  }
  OneCore(const OneCore&) = delete;
  OneCore& operator=(const OneCore&) = delete;

 private:
  cpu_set_t before_ = {};
  bool pinned_;
};

bool AddressSpaceIsLimited() {
  rlimit all = {};
  rlimit data = {};
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  return all.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}

// OpenBLAS keeps a buffer for each concurrent call, and tries for ever if it cannot map one.
void MapFirstBuffer(const SharedLibrary& library) {
  constexpr size_t kBytes = size_t{129} << 20;
  void* room = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) Fail("out of memory: cannot map {} MiB for OpenBLAS", kBytes >> 20);
  const auto take = reinterpret_cast<void* (*)(int)>(library.Find("blas_memory_alloc"));
  const auto give_back = reinterpret_cast<void (*)(void*)>(library.Find("blas_memory_free"));
  munmap(room, kBytes);
  give_back(take(0));
}

// As it loads, OpenBLAS starts a spinning thread for each other core that the loading thread may
// use. OPENBLAS_NUM_THREADS would stop that too, but setting it would race with other threads.
SharedLibrary LoadWithoutThreads() {
  const OneCore one_core;
  SharedLibrary library("libopenblas.so.0");
  // In case the thread cannot be pinned, or the library was loaded before.
  reinterpret_cast<decltype(&openblas_set_num_threads)>(library.Find("openblas_set_num_threads"))(
      1);
  if (AddressSpaceIsLimited()) MapFirstBuffer(library);
  return library;
}

HONE_IMPORT(OpenBlas, openblas_get_parallel);

}  // namespace

const SharedLibrary& OpenBlas() {
  static const SharedLibrary library = LoadWithoutThreads();
  return library;
}

std::unique_lock<std::mutex> LockBlas() {
  static std::mutex mutex;
  static const bool kHasOneBuffer = AddressSpaceIsLimited();
  if (openblas_get_parallel() != OPENBLAS_SEQUENTIAL && !kHasOneBuffer) return {};
  return std::unique_lock(mutex);
}

}  // namespace hone::cpu
