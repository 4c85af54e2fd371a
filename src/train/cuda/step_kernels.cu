#include "compute/cuda/map.cuh"
#include "train/step_kernels.h"

namespace hone {

HONE_CUDA_FOR_EACH(RecordStepOp);
HONE_CUDA_FOR_EACH(NarrowOp);
HONE_CUDA_FOR_EACH(WidenOp);
HONE_CUDA_FOR_EACH(ScaleOp);
HONE_CUDA_MAP(TaintOp);

}  // namespace hone
