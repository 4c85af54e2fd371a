#include "compute/cuda/map.cuh"
#include "speech/activation_kernels.h"
#include "speech/affine_kernels.h"
#include "speech/normalizing_kernels.h"
#include "speech/scaling_kernels.h"
#include "speech/splice_kernels.h"
#include "speech/statistics_kernels.h"

namespace hone {

HONE_CUDA_MAP(speech::SpliceOp);
HONE_CUDA_MAP(speech::SpliceBackwardOp);

HONE_CUDA_MAP(speech::SpreadBiasOp);
HONE_CUDA_FOR_EACH(speech::NarrowOp);

HONE_CUDA_MAP(speech::ActivateAloneOp<speech::Rectifier>);
HONE_CUDA_MAP(speech::ActivateAloneOp<speech::Sigmoid>);
HONE_CUDA_MAP(speech::ActivateAloneOp<speech::Tanh>);
HONE_CUDA_SUM_COLUMNS(speech::ActivateOp<speech::Rectifier>);
HONE_CUDA_SUM_COLUMNS(speech::ActivateOp<speech::Sigmoid>);
HONE_CUDA_SUM_COLUMNS(speech::ActivateOp<speech::Tanh>);
HONE_CUDA_SUM_COLUMNS(speech::ActivateBackwardOp<speech::Rectifier>);
HONE_CUDA_SUM_COLUMNS(speech::ActivateBackwardOp<speech::Sigmoid>);
HONE_CUDA_SUM_COLUMNS(speech::ActivateBackwardOp<speech::Tanh>);
HONE_CUDA_FOR_EACH(speech::PlanRepairOp);
HONE_CUDA_FOR_EACH_ROW(speech::SoftmaxOp);
HONE_CUDA_FOR_EACH_ROW(speech::SoftmaxBackwardOp);

HONE_CUDA_FOR_EACH(speech::FitBatchNormOp);
HONE_CUDA_MAP(speech::BatchNormOp);
HONE_CUDA_SUM_COLUMNS(speech::BatchNormGradientSumsOp);
HONE_CUDA_FOR_EACH(speech::FitBatchNormGradientOp);
HONE_CUDA_MAP(speech::BatchNormBackwardOp);
HONE_CUDA_FOR_EACH_ROW(speech::NormalizeOp);
HONE_CUDA_FOR_EACH_ROW(speech::NormalizeBackwardOp);

HONE_CUDA_MAP(speech::ScaleOp<speech::FixedMask>);
HONE_CUDA_MAP(speech::ScaleOp<speech::DropoutMask>);
HONE_CUDA_MAP(speech::ScaleOp<speech::FrequencyMask>);
HONE_CUDA_MAP(speech::ScaleOp<speech::TimeMask>);

HONE_CUDA_SUM_COLUMNS(speech::MomentsOp);
HONE_CUDA_FOR_EACH(speech::RecordSumsOp);
HONE_CUDA_FOR_EACH(speech::CommitStatisticsOp);

}  // namespace hone
