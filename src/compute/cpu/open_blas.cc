#include "compute/cpu/open_blas.h"

#include <cblas.h>
#include <sched.h>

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

// As it loads, OpenBLAS starts a spinning thread for each other core that the loading thread may
// use. OPENBLAS_NUM_THREADS would stop that too, but setting it would race with other threads.
SharedLibrary LoadWithoutThreads() {
  const OneCore one_core;
  SharedLibrary library("libopenblas.so.0");
  // In case the thread cannot be pinned, or the library was loaded before.
  reinterpret_cast<decltype(&openblas_set_num_threads)>(library.Find("openblas_set_num_threads"))(
      1);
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
  if (openblas_get_parallel() != OPENBLAS_SEQUENTIAL) return {};
  return std::unique_lock(mutex);
}

}  // namespace hone::cpu
