#include "compute/cuda/map.cuh"
#include "policy/head_kernels.h"
#include "policy/loss_kernels.h"
#include "policy/norm_kernels.h"
#include "policy/operand_kernels.h"

namespace hone {

template <class Op>
void policy::AddColumnSums(Device& device, Extent extent, const Op& op, double* sums) {
  using namespace cuda;
  const bool wide = extent.InEights();
  const auto across = static_cast<int>(BlocksFor(extent.cols, kTileLanes * (wide ? 8 : 1)));
  Launch(device, wide ? SumColumnsKernel<Pack<8>, Op> : SumColumnsKernel<Pack<1>, Op>,
         across * BlocksFor(extent.rows, kTileRows), kBlockThreads, extent, op, across, sums);
}

template void policy::AddColumnSums(Device&, Extent, const MomentsOp&, double*);
template void policy::AddColumnSums(Device&, Extent, const GradientSumsOp&, double*);

HONE_CUDA_MAP(policy::ExpandPlanesOp);
HONE_CUDA_MAP(policy::PadRowsOp);
HONE_CUDA_MAP(policy::AddPaddedRowsOp);
HONE_CUDA_MAP(policy::KernelSquaresOp);

HONE_CUDA_FOR_EACH(policy::FitNormOp);
HONE_CUDA_MAP(policy::ActivateOp);
HONE_CUDA_FOR_EACH(policy::FitNormGradientOp);
HONE_CUDA_FOR_EACH_ROW(policy::FitAfterTilesOp<policy::FitNormOp>);
HONE_CUDA_FOR_EACH_ROW(policy::FitAfterTilesOp<policy::FitNormGradientOp>);
HONE_CUDA_MAP(policy::NormBackwardOp);
HONE_CUDA_FOR_EACH(policy::StatisticsToSumsOp);
HONE_CUDA_FOR_EACH(policy::SumsToStatisticsOp);
HONE_CUDA_FOR_EACH(policy::MoveStatisticsOp);

HONE_CUDA_FOR_EACH(policy::SpreadBiasOp);
HONE_CUDA_FOR_EACH(policy::AddSumsOp);
HONE_CUDA_FOR_EACH_ROW(policy::ValueOp);
HONE_CUDA_SUM_COLUMNS(policy::ValueBackwardOp);
HONE_CUDA_FOR_EACH(policy::AddValueSumsOp);

HONE_CUDA_FOR_EACH_ROW(policy::LossOp);
HONE_CUDA_FOR_EACH_ROW(policy::AddMetricOp);

}  // namespace hone
