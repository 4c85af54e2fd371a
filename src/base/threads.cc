#include "base/threads.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "base/exception.h"

namespace hone {
namespace {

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

int AvailableCores() { return tbb::info::default_concurrency(); }

void SetThreadCount(int count) {
  CurrentPool().reset();
  CurrentPool() = std::make_unique<Pool>(count);
}

int ThreadCount() { return Arena().max_concurrency(); }

void ParallelFor(int64_t count, FunctionRef<void(int64_t)> body) {
  if (count == 1) return body(0);
  tbb::task_group_context context;
  Arena().execute([&] {
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(int64_t{0}, count, body, tbb::simple_partitioner(), context); });
  });
  // Code after a cancelled loop must not go on as if the loop were complete.
  if (context.is_group_execution_cancelled()) throw Error("the work was cancelled");
}

struct BackgroundTask::Group {
  tbb::task_group tasks;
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
  Arena().execute([&] { group_->tasks.run(std::move(work)); });
}

void BackgroundTask::Wait() {
  Arena().execute([&] { group_->tasks.wait(); });
}

}  // namespace hone
