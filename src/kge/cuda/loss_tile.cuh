#pragma once

// The kernel of FusedLoss: a block multiplies one tile, and an epilogue applies the loss to it.

#include "base/round_up.h"
#include "kge/cuda/score_tile.cuh"
#include "kge/loss_kernels.h"

namespace hone::kge {

// What a tile needs to know of one query. A row of padding has zeros.
struct TileQuery {
  // Those that lie in the tile.
  int64_t first_answer;
  int answers;
  LossOp::Target target;
  float weight;
  float shift;
};

struct TileMemory {
  union {
    ScoreTile::Stages stages;
    float scores[ScoreTile::kSide][ScoreTile::kSide + 4];
  };
  TileQuery queries[ScoreTile::kSide];
};

struct TileCorner {
  int64_t row;
  int col;
};

using TileTeam = cuda::BlockTeam<ScoreTile::kThreads>;

// What the two losses share. Each adds:
//
//   kReadsShared       whether Apply wants all scores in TileMemory, rather than in registers
//   Shift(row)         which Apply finds in the TileQuery
//   Apply(tile, memory, corner), which stores the gradients that the rows would have without their
//                      answers, and returns the thread's part of the loss
struct Epilogue {
  LossOp loss;
  Matrix vectors;
  Matrix candidates;

  // The first of a query's answers that is not below `candidate`.
  __device__ __forceinline__ int64_t AnswerFrom(const AnswerRange& range, int candidate) const {
    int64_t first = range.first;
    for (int size = range.size; size > 0;) {
      const bool is_below = loss.labels.answers[first + size / 2] < candidate;
      if (is_below) first += size / 2 + 1;
      size = is_below ? (size - 1) / 2 : size / 2;
    }
    return first;
  }

  __device__ __forceinline__ TileQuery QueryAt(int64_t row, int col, float shift) const {
    if (loss.block.IsPadding(row)) return {};
    const AnswerRange range = loss.labels.ranges[loss.block.Id(row)];
    const int64_t first = AnswerFrom(range, col);
    const auto answers = static_cast<int>(AnswerFrom(range, col + ScoreTile::kSide) - first);
    return {first, answers, loss.TargetOf(range), range.weight, shift};
  }

  __device__ __forceinline__ float AnswerTerms(const TileQuery& query, const float* scores,
                                               int first_col) const {
    float sum = 0;
    for (int i = 0; i < query.answers; ++i) {
      const int64_t entry = query.first_answer + i;
      sum += loss.AnswerTerm(entry, scores[loss.labels.answers[entry] - first_col], query.target);
    }
    return query.weight * sum;
  }

  __device__ __forceinline__ ScoreRow<Eight, TileTeam> RowAt(int64_t row) const {
    return {{}, loss.scores, row, loss.candidates};
  }
};

__device__ __forceinline__ void ShareScores(const ScoreTile& tile, TileMemory& memory, bool all) {
  HONE_UNROLL
  for (int own = 0; own < ScoreTile::kOwnRows; ++own) {
    const int row = ScoreTile::Row(own);
    if (!all && memory.queries[row].answers == 0) continue;
    HONE_UNROLL
    for (int pack = 0; pack < ScoreTile::kOwnPacks; ++pack) {
      tile.Scores(own, pack).Store(&memory.scores[row][ScoreTile::Col(pack)]);
    }
  }
}

// Two blocks fit on a multiprocessor, so one's products run beside the other's epilogue.
// Neighbouring blocks have the same candidates, which thus come from memory once.
template <class LossEpilogue>
__global__ void __launch_bounds__(ScoreTile::kThreads, 2)
    LossTileKernel(const __grid_constant__ LossEpilogue epilogue, int tiles_down, double* total) {
  static_assert(ScoreTile::kThreads == ScoreTile::kSide, "a thread looks after one query");
  TileMemory& memory = cuda::DynamicShared<TileMemory>();
  const TileCorner corner = {int64_t{blockIdx.x % tiles_down} * ScoreTile::kSide,
                             static_cast<int>(blockIdx.x / tiles_down) * ScoreTile::kSide};
  ScoreTile tile(epilogue.vectors.HalfRow(corner.row), epilogue.candidates.HalfRow(corner.col),
                 static_cast<int>(epilogue.vectors.stride), memory.stages);
  // The search overlaps the first copies, and the product's barriers publish its result.
  const int64_t row = corner.row + threadIdx.x;
  TileQuery& query = memory.queries[threadIdx.x];
  query = row < epilogue.loss.block.rows ? epilogue.QueryAt(row, corner.col, epilogue.Shift(row))
                                         : TileQuery{};
  tile.Multiply();
  // No copy is under way, and after this nobody reads the stages, whose memory the scores take.
  __syncthreads();
  ShareScores(tile, memory, LossEpilogue::kReadsShared);
  __syncthreads();
  float sum = epilogue.Apply(tile, memory, corner);
  sum += epilogue.AnswerTerms(query, memory.scores[threadIdx.x], corner.col);
  sum = TileTeam::Sum(sum);
  if (threadIdx.x == 0) atomicAdd(total, double{sum});
}

template <class LossEpilogue>
void RunTiles(Device& device, const LossEpilogue& epilogue, double* total) {
  const auto tiles_down = static_cast<int>(DivideUp(epilogue.loss.block.rows, ScoreTile::kSide));
  const int64_t tiles_across = DivideUp(epilogue.loss.candidates, ScoreTile::kSide);
  cuda::Launch<TileMemory>(device, LossTileKernel<LossEpilogue>, tiles_down * tiles_across,
                           ScoreTile::kThreads, epilogue, tiles_down, total);
}

}  // namespace hone::kge
