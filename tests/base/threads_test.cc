#include "base/threads.h"

#include <algorithm>

#include "base/error.h"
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

}  // namespace
}  // namespace hone::testing
