#pragma once

#include <cuda_runtime.h>

namespace cub {

template <class T>
using WarpReduce = cuda_emulator::Reduction<T, 32>;

}  // namespace cub
