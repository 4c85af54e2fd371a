#include "base/threads.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <utility>

#include "base/exception.h"
#include "base/machine.h"

// ThreadSanitizer's, and null without it.
extern "C" [[gnu::weak]] void __tsan_release(void* address);
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);

namespace hone {
namespace {

// ThreadSanitizer cannot see into oneTBB, so it is told what passes between a caller and its work.
// Pieces of work stay unordered among themselves.
struct HandOver {
  void Give() { Tell(__tsan_release, &given); }
  // These two end with the scope of their result, also when an exception ends it.
  [[nodiscard]] auto Working() {
    Tell(__tsan_acquire, &given);
    return Scope(&done, [](char* mark) { Tell(__tsan_release, mark); });
  }
  [[nodiscard]] auto Waiting() {
    return Scope(&done, [](char* mark) { Tell(__tsan_acquire, mark); });
  }

  using Scope = std::unique_ptr<char, void (*)(char*)>;
  static void Tell(void (*event)(void*), char* mark) {
    if (event != nullptr) event(mark);
  }

  alignas(8) char given = 0;
  alignas(8) char done = 0;
};

struct Pool {
  explicit Pool(int threads)
      : limit(tbb::global_control::max_allowed_parallelism, threads), arena(threads) {}
  tbb::global_control limit;
  tbb::task_arena arena;
};

std::unique_ptr<Pool>& CurrentPool() {
  static auto pool = std::make_unique<Pool>(AvailableCores());
  return pool;
}

tbb::task_arena& Arena() { return CurrentPool()->arena; }

}  // namespace

// oneTBB knows the affinity mask, but not a quota.
int AvailableCores() {
  static const uint64_t kQuota = GroupLimits::Read().cores;
  return static_cast<int>(std::min<uint64_t>(tbb::info::default_concurrency(), kQuota));
}

void SetThreadCount(int count) {
  CurrentPool().reset();
  CurrentPool() = std::make_unique<Pool>(count);
}

int ThreadCount() { return Arena().max_concurrency(); }

void ParallelFor(int64_t count, FunctionRef<void(int64_t)> body) {
  if (count == 1) return body(0);
  tbb::task_group_context context;
  HandOver hand_over;
  const auto work = [&](int64_t index) {
    const auto scope = hand_over.Working();
    body(index);
  };
  hand_over.Give();
  const auto scope = hand_over.Waiting();
  Arena().execute([&] {
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(int64_t{0}, count, work, tbb::simple_partitioner(), context); });
  });
  // Code after a cancelled loop must not go on as if the loop were complete.
  if (context.is_group_execution_cancelled()) throw Error("the work was cancelled");
}

struct BackgroundTask::Group {
  tbb::task_group tasks;
  HandOver hand_over;
};

BackgroundTask::BackgroundTask() : group_(std::make_unique<Group>()) {}

BackgroundTask::~BackgroundTask() {
  group_->tasks.cancel();
  try {
    Wait();
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody wants the result any more.
  }
}

void BackgroundTask::Start(std::function<void()> work) {
  HandOver& hand_over = group_->hand_over;
  // Another thread ends what the work has captured, even if it is cancelled.
  const auto drop = [&hand_over](std::function<void()>* ended) {
    const auto scope = hand_over.Working();
    delete ended;
  };
  std::unique_ptr<std::function<void()>, decltype(drop)> held(new auto(std::move(work)), drop);
  auto task = [&hand_over, held = std::move(held)] {
    const auto scope = hand_over.Working();
    (*held)();
  };
  hand_over.Give();
  Arena().execute([&] { group_->tasks.run(std::move(task)); });
}

void BackgroundTask::Wait() {
  const auto scope = group_->hand_over.Waiting();
  Arena().execute([&] { group_->tasks.wait(); });
}

}  // namespace hone
