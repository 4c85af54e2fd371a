#include "compute/cpu/tasks.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/round_up.h"
#include "base/threads.h"

namespace hone::cpu {
namespace {

thread_local bool in_task = false;

struct InTask {
  InTask() { in_task = true; }
  ~InTask() { in_task = false; }
};

}  // namespace

void RunTasks(int64_t count, FunctionRef<void(int64_t)> task) {
  if (in_task) {
    for (int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  ParallelFor(count, [&](int64_t index) {
    const InTask scope;
    task(index);
  });
}

double SumPieces(int64_t count, int64_t piece, FunctionRef<double(int64_t, int64_t)> sum) {
  if (count <= piece) return sum(0, count);
  std::vector<double> sums(DivideUp(count, piece));
  RunTasks(sums.size(), [&](int64_t index) {
    sums[index] = sum(index * piece, std::min(count, (index + 1) * piece));
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace hone::cpu
