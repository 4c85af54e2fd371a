#pragma once

#include <cuda_runtime.h>

namespace cub {

template <class T, int kThreads>
using BlockReduce = cuda_emulator::Reduce<T, kThreads>;

}  // namespace cub
