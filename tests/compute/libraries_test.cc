#include <dlfcn.h>
#include <sched.h>

#include <filesystem>

#include "compute/cpu/open_blas.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

TEST(SharedLibraryTest, NamesWhatIsMissing) {
  EXPECT_FAILS(SharedLibrary("libabsent.so.1"), "libabsent.so.1 cannot be loaded");
  EXPECT_FAILS(cpu::OpenBlas().Find("cblas_absent"), "libopenblas.so.0 lacks cblas_absent");
}

// Threads, cores that the caller may use, and whether OpenBLAS is loaded.
std::tuple<int64_t, int, bool> ProcessState() {
  cpu_set_t cores = {};
  sched_getaffinity(0, sizeof(cores), &cores);
  return {std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}),
          CPU_COUNT(&cores), dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD) != nullptr};
}

[[noreturn]] void LoadOpenBlasAndExit() {
  const auto [threads, cores, loaded] = ProcessState();
  cpu::OpenBlas();
  std::exit(!loaded && ProcessState() == std::tuple(threads, cores, true) ? 0 : 1);
}

TEST(SharedLibraryTest, OpenBlasLoadsLateAndStartsNoThreads) {
  // This style starts the program afresh.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(LoadOpenBlasAndExit(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hone::testing
