#include "compute/cuda/map.cuh"
#include "speech/lattice_kernels.h"

namespace hone {

HONE_CUDA_SUM_ROWS(speech::OutputPenaltyOp);
HONE_CUDA_FOR_EACH_ROW(speech::WeighArcsOp);
HONE_CUDA_FOR_EACH_ROW(speech::SumPathsOp);
HONE_CUDA_FOR_EACH_ROW(speech::FrameGradientOp);
HONE_CUDA_FOR_EACH_ROW(speech::SumObjectivesOp);

}  // namespace hone
