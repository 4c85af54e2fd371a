#include "base/threads.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/machine.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

TEST(ThreadsTest, EveryIndexIsVisitedOnceAtAnyThreadCount) {
  for (const int threads : {1, 5, AvailableCores()}) {
    SetThreadCount(threads);
    std::vector<int> behind(1000);
    std::vector<int> in_front(1000);
    BackgroundTask task;
    task.Start([&] { ParallelFor(behind.size(), [&](int64_t i) { ++behind[i]; }); });
    ParallelFor(in_front.size(), [&](int64_t i) { ++in_front[i]; });
    task.Wait();
    EXPECT_EQ(std::ranges::count(behind, 1), 1000);
    EXPECT_EQ(std::ranges::count(in_front, 1), 1000);
  }
}

TEST(ThreadsTest, ErrorsReachTheWaiter) {
  const auto loop = [] {
    ParallelFor(100, [](int64_t i) {
      if (i == 77) Fail("at {}", i);
    });
  };
  EXPECT_FAILS(loop(), "at 77");
  BackgroundTask task;
  task.Start(loop);
  EXPECT_FAILS(task.Wait(), "at 77");
}

GroupLimits LimitsOf(std::string_view groups, const std::map<std::string, std::string>& files) {
  const TempDir root;
  const auto write = [&](const std::string& name, std::string_view text) {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    WriteFile(root / name, text);
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return GroupLimits::Read(root.path());
}

TEST(GroupLimitsTest, TheTightestOfAnyLevelHoldsInVersion2) {
  const GroupLimits limits = LimitsOf("0::/job:1/step\n", {{"cpu.max", "800000 100000\n"},
                                                           {"job:1/cpu.max", "150000 100000\n"},
                                                           {"job:1/step/cpu.max", "max 100000\n"},
                                                           {"job:1/memory.max", "5000000000\n"},
                                                           {"job:1/step/memory.max", "max\n"},
                                                           {"other/memory.max", "1\n"}});
  EXPECT_EQ(limits.cores, 2);
  EXPECT_EQ(limits.bytes, 5'000'000'000);
}

TEST(GroupLimitsTest, TheLevelThatThrottlesIsALimit) {
  EXPECT_EQ(LimitsOf("0::/\n", {{"memory.max", "8192\n"}, {"memory.high", "4096\n"}}).bytes, 4096);
}

TEST(GroupLimitsTest, AContainerSeesItsGroupAtTheTopInVersion1) {
  const std::string groups = "4:memory:/docker/a\n3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/\n";
  const GroupLimits limits = LimitsOf(groups, {{"cpu/cpu.cfs_quota_us", "30000\n"},
                                               {"cpu/cpu.cfs_period_us", "10000\n"},
                                               {"memory/memory.limit_in_bytes", "4096\n"}});
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.bytes, 4096);
  const GroupLimits none =
      LimitsOf(groups, {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "10000\n"}});
  EXPECT_EQ(none.cores, UINT64_MAX);
  EXPECT_EQ(none.bytes, UINT64_MAX);
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
// The kernel would grant this, as it is not filled.
TEST(MemoryTest, AContainerCannotTakeAllThatThereIs) {
  struct sysinfo machine = {};
  ASSERT_EQ(sysinfo(&machine), 0);
  std::string bytes;
  EXPECT_THROW(bytes.reserve(MemoryLimit() + machine.totalswap * machine.mem_unit - (1 << 20)),
               std::bad_alloc);
}
#endif

}  // namespace
}  // namespace hone::testing
