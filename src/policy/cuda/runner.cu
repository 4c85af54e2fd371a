#include "compute/cuda/map.cuh"
#include "policy/runner_kernels.h"

namespace hone {

HONE_CUDA_FOR_EACH(policy::AddTermOp);

}  // namespace hone
