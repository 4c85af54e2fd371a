#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace hone::cpu {

// A parallel loop within which every device operation stays on the calling thread, so that a task
// can keep its data in its own cache.
void RunTasks(int64_t count, FunctionRef<void(int64_t)> task);

// Runs sum(begin, end) on pieces of [0, count), `piece` long, and adds their results in order.
double SumPieces(int64_t count, int64_t piece, FunctionRef<double(int64_t, int64_t)> sum);

}  // namespace hone::cpu
