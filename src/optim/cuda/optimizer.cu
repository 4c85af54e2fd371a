#include "compute/cuda/map.cuh"
#include "optim/sparse_kernels.h"
#include "optim/update_kernels.h"
#include "optim/vector_kernels.h"

namespace hone {

HONE_CUDA_MAP(GradientSquaresOp);
HONE_CUDA_FOR_EACH(PlanUpdateOp);
HONE_CUDA_MAP(UpdateOp<SgdRule>);
HONE_CUDA_MAP(UpdateOp<MomentumRule>);
HONE_CUDA_MAP(UpdateOp<KaldiRule>);
HONE_CUDA_MAP(UpdateOp<AdamRule>);
HONE_CUDA_MAP(UpdateOp<RangerLiteRule>);
HONE_CUDA_MAP(UpdateOp<AdamaxRule>);
HONE_CUDA_MAP(UpdateOp<AdaGradRule>);
HONE_CUDA_MAP(UpdateOp<DecayedAdaGradRule>);
HONE_CUDA_MAP(UpdateOp<RmsPropRule<false>>);
HONE_CUDA_MAP(UpdateOp<RmsPropRule<true>>);
HONE_CUDA_MAP(UpdateOp<AdaDeltaRule>);
HONE_CUDA_SUM_ROWS(UpdateOp<SgdRule>);
HONE_CUDA_SUM_ROWS(UpdateOp<KaldiRule>);
HONE_CUDA_FOR_EACH_ROW(LimitGroupOp);
HONE_CUDA_FOR_EACH(PlanChangeOp);
HONE_CUDA_MAP(ApplyChangeOp);
HONE_CUDA_MAP(WeightCopy);
HONE_CUDA_MAP(CountStaleOp);

HONE_CUDA_FOR_EACH(ClaimRowsOp);
HONE_CUDA_FOR_EACH(PickRowsOp);
HONE_CUDA_MAP(CatchUpOp);
HONE_CUDA_FOR_EACH(ExtendDriftsOp);

HONE_CUDA_MAP(BlendOp);
HONE_CUDA_MAP(CombineOp);
HONE_CUDA_MAP(DotOp);
HONE_CUDA_MAP(SmoothGradientOp);
HONE_CUDA_MAP(PseudoGradientOp);
HONE_CUDA_MAP(TrialPointOp);
HONE_CUDA_MAP(ExcessOp);

}  // namespace hone
