#pragma once

#include <cuda_runtime.h>

namespace cub {

template <class T, int kThreads>
using BlockReduce = cuda_emulator::Reduction<T, kThreads>;

}  // namespace cub
