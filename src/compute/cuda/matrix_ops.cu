#include "compute/cuda/map.cuh"
#include "compute/matrix_kernels.h"

namespace hone {

HONE_CUDA_MAP(FillOp);
HONE_CUDA_MAP(AddSharedOp);
HONE_CUDA_MAP(SumSharedOp);
HONE_CUDA_MAP(AddScaledOp);
HONE_CUDA_MAP(ClampSumOp);
HONE_CUDA_SUM_COLUMNS(ColumnSumsOp);

}  // namespace hone
