#include "commentary/branch_kernels.h"
#include "commentary/logit_kernels.h"
#include "commentary/stack_kernels.h"
#include "compute/cuda/map.cuh"

namespace hone {

HONE_CUDA_MAP(commentary::ClearPaddingOp);
HONE_CUDA_SUM_ROWS(commentary::ProductOp);
HONE_CUDA_MAP(commentary::AppendOp);
HONE_CUDA_MAP(commentary::ActivateOp);
HONE_CUDA_SUM_COLUMNS(commentary::ActivateBackwardOp);
HONE_CUDA_FOR_EACH(commentary::AddToVectorsOp);

HONE_CUDA_MAP(commentary::MemoryOp);
HONE_CUDA_MAP(commentary::EmbedOp);
HONE_CUDA_MAP(commentary::EmbedBackwardOp);
HONE_CUDA_FOR_EACH_ROW(commentary::JoinOp);
HONE_CUDA_FOR_EACH_ROW(commentary::MeanGradientsOp);
HONE_CUDA_SUM_COLUMNS(commentary::JoinBackwardOp);

HONE_CUDA_FOR_EACH_ROW(commentary::TokenLossOp);
HONE_CUDA_FOR_EACH(commentary::CountHitsOp);
HONE_CUDA_FOR_EACH_ROW(commentary::DrawOp);

}  // namespace hone
