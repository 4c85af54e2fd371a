#include "compute/cuda/map.cuh"
#include "kge/candidate_kernels.h"
#include "kge/convolution_kernels.h"
#include "kge/distance_kernels.h"
#include "kge/elementwise_kernels.h"
#include "kge/loss_kernels.h"
#include "kge/matrix_encoder_kernels.h"
#include "kge/penalty_kernels.h"
#include "kge/ranking_kernels.h"

namespace hone {

HONE_CUDA_MAP(kge::GatherOp);
HONE_CUDA_MAP(kge::GatherBackwardOp);
HONE_CUDA_MAP(kge::EncodeOp);
HONE_CUDA_MAP(kge::EncodeBackwardOp);

HONE_CUDA_SUM_ROWS(kge::BySubjectOp);
HONE_CUDA_MAP(kge::ByRelationOp);
HONE_CUDA_MAP(kge::ByObjectOp);

HONE_CUDA_FOR_EACH(kge::UnfoldOp);
HONE_CUDA_FOR_EACH(kge::FoldOp);
HONE_CUDA_FOR_EACH(kge::PrependOneOp);
HONE_CUDA_MAP(kge::ColumnSumsOp);
HONE_CUDA_FOR_EACH(kge::SettleStatisticsOp);
HONE_CUDA_MAP(kge::NormalizeOp);
HONE_CUDA_MAP(kge::NormalizeBackwardOp);

HONE_CUDA_MAP(kge::CopyCandidatesOp);
HONE_CUDA_MAP(kge::CopyCandidatesBackwardOp);

HONE_CUDA_SUM_ROWS(kge::SquaresOp);
HONE_CUDA_MAP(kge::L2FromProductsOp);
HONE_CUDA_SUM_ROWS(kge::L2WeightsOp);
HONE_CUDA_MAP(kge::SubtractRowsOp<float>);
HONE_CUDA_MAP(kge::SubtractRowsOp<double>);
HONE_CUDA_SUM_ROWS(kge::DistanceTermsOp);
HONE_CUDA_MAP(kge::FinishDistanceOp);
HONE_CUDA_MAP(kge::DistanceByVectorOp);
HONE_CUDA_MAP(kge::DistanceByCandidateOp);

HONE_CUDA_FOR_EACH_ROW(kge::LossOp);
HONE_CUDA_FOR_EACH_ROW(kge::StandingOp);
HONE_CUDA_MAP(kge::KeepLargestOp);

HONE_CUDA_FOR_EACH_ROW(kge::CountUsesOp);
HONE_CUDA_MAP(kge::PowerOp);
HONE_CUDA_SUM_ROWS(kge::PowerOp);
HONE_CUDA_FOR_EACH(kge::CoreNormOp);
HONE_CUDA_FOR_EACH(kge::ReportPenaltyOp);
HONE_CUDA_MAP(kge::NormalizeRowsOp);
HONE_CUDA_FOR_EACH(kge::WrapAnglesOp);

}  // namespace hone
