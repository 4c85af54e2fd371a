#include "compute/cuda/map.cuh"
#include "policy/head_kernels.h"
#include "policy/loss_kernels.h"
#include "policy/norm_kernels.h"
#include "policy/operand_kernels.h"

namespace hone {

HONE_CUDA_MAP(policy::ExpandPlanesOp);
HONE_CUDA_MAP(policy::PadRowsOp);
HONE_CUDA_MAP(policy::AddPaddedRowsOp);
HONE_CUDA_MAP(policy::KernelSquaresOp);

HONE_CUDA_SUM_COLUMNS(policy::MomentsOp);
HONE_CUDA_FOR_EACH(policy::FitNormOp);
HONE_CUDA_MAP(policy::ActivateOp);
HONE_CUDA_SUM_COLUMNS(policy::GradientSumsOp);
HONE_CUDA_FOR_EACH(policy::FitNormGradientOp);
HONE_CUDA_MAP(policy::NormBackwardOp);
HONE_CUDA_FOR_EACH(policy::MoveStatisticsOp);

HONE_CUDA_FOR_EACH(policy::SpreadBiasOp);
HONE_CUDA_FOR_EACH(policy::AddSumsOp);
HONE_CUDA_FOR_EACH_ROW(policy::ValueOp);
HONE_CUDA_SUM_COLUMNS(policy::ValueBackwardOp);
HONE_CUDA_FOR_EACH(policy::AddValueSumsOp);

HONE_CUDA_FOR_EACH_ROW(policy::LossOp);
HONE_CUDA_FOR_EACH_ROW(policy::AddMetricOp);

}  // namespace hone
