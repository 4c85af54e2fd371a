#include "compute/cuda/map.cuh"
#include "speech/objective_kernels.h"

namespace hone {

HONE_CUDA_FOR_EACH(speech::FrameLossOp);
HONE_CUDA_SUM_ROWS(speech::RivalsOp);
HONE_CUDA_FOR_EACH(speech::CorrectWeightOp);
HONE_CUDA_FOR_EACH(speech::SequenceLossOp);

}  // namespace hone
