#include "compute/cuda/map.cuh"
#include "speech/update_kernels.h"

namespace hone {

HONE_CUDA_MAP(speech::SquaresOp);
HONE_CUDA_SUM_COLUMNS(speech::ProjectionSumsOp);
HONE_CUDA_FOR_EACH(speech::AddTilesOp);
HONE_CUDA_FOR_EACH(speech::MirrorOp);
HONE_CUDA_SUM_COLUMNS(speech::ColumnDotsOp);
HONE_CUDA_FOR_EACH(speech::FindScaleOp);
HONE_CUDA_FOR_EACH(speech::OnesRowOp);
HONE_CUDA_MAP(speech::BlendBasisOp);
HONE_CUDA_MAP(speech::DampOp);
HONE_CUDA_MAP(speech::RescaleOp);
HONE_CUDA_MAP(speech::ConstraintStepOp);

}  // namespace hone
