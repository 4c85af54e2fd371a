#include "compute/cuda/map.cuh"
#include "nnue/dense_kernels.h"
#include "nnue/position_kernels.h"
#include "nnue/relations.h"

namespace hone {

HONE_CUDA_FOR_EACH(nnue::ExpandOp);
HONE_CUDA_FOR_EACH(nnue::ExpandRelationsOp);
HONE_CUDA_FOR_EACH(nnue::UnlistRowsOp);
HONE_CUDA_FOR_EACH(nnue::ListRowsOp<nnue::View>);
HONE_CUDA_FOR_EACH(nnue::ListRowsOp<nnue::RelationView>);
HONE_CUDA_FOR_EACH(nnue::WeighOp);
HONE_CUDA_FOR_EACH(nnue::LossOp);
HONE_CUDA_FOR_EACH(nnue::BypassBackwardOp);
HONE_CUDA_MAP(nnue::ActivateOp);
HONE_CUDA_MAP(nnue::ActivateBackwardOp);
HONE_CUDA_MAP(nnue::SquareAndClipOp);
HONE_CUDA_MAP(nnue::SquareAndClipBackwardOp);
HONE_CUDA_MAP(nnue::SelectBucketOp);
HONE_CUDA_MAP(nnue::SpreadBucketOp);
HONE_CUDA_SUM_ROWS(nnue::OutputTermsOp);
HONE_CUDA_MAP(nnue::OutputBackwardOp);

}  // namespace hone
