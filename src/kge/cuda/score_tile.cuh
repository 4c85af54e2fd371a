#pragma once

// The dot products of 128 vectors and 128 candidates, in the registers of four warps. Each warp has
// a quarter of 64 by 64, in which four threads share a row, and each thread has 8 rows of two
// packs.

#include "compute/cuda/map.cuh"
#include "compute/cuda/ptx.cuh"
#include "kge/fused_loss.h"

namespace hone::kge {

using Eight = cuda::Pack<8>;

class ScoreTile {
 public:
  static constexpr int kSide = FusedLoss::kTileSide;
  static constexpr int kThreads = 128;
  static constexpr int kWarpSide = 64;
  static constexpr int kOwnRows = 8;
  static constexpr int kOwnPacks = 2;
  static constexpr int kThreadsInRow = 4;

  // 64 columns of both factors. The 8 further ones spread the rows over the banks.
  struct Stage {
    static constexpr int kCols = kPadding;
    Half vectors[kSide][kCols + 8];
    Half candidates[kSide][kCols + 8];
  };
  // One is filled while the other is multiplied.
  using Stages = Stage[2];

  // Starts the first copies. `stride` is that of both factors, whose padding counts as columns.
  __device__ __forceinline__ ScoreTile(const Half* vectors, const Half* candidates, int stride,
                                       Stages& stages)
      : vectors_(vectors + CopiedRow() * stride + CopiedCol()),
        candidates_(candidates + CandidateIn(CopiedRow()) * stride + CopiedCol()),
        stride_(stride),
        stages_(stages) {
    StartCopies(0);
  }

  // The barrier shows each thread the others' copies of this stage. It also follows every thread's
  // reading of the other stage, which only then is overwritten.
  __device__ __forceinline__ void Multiply() {
    const int steps = stride_ / Stage::kCols;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      cuda::AwaitCopies();
      __syncthreads();
      if (step + 1 < steps) StartCopies(step + 1);
      HONE_UNROLL
      for (int inner = 0; inner < Stage::kCols; inner += kFragmentSide) {
        AddProducts(stages_[step % 2], inner);
      }
    }
  }

  // Places within the tile.
  __device__ __forceinline__ static int WarpCol() { return Warp() % 2 * kWarpSide; }
  __device__ __forceinline__ static int Row(int own) { return WarpRow() + own * 8 + Place() / 4; }
  __device__ __forceinline__ static int Col(int pack) {
    return WarpCol() + (pack * kThreadsInRow + Place() % kThreadsInRow) * Eight::kSize;
  }

  __device__ __forceinline__ Eight Scores(int own, int pack) const {
    Eight scores;
    HONE_UNROLL
    for (int i = 0; i < Eight::kSize; ++i) {
      scores.values[i] = sums_[own / 2][pack * 4 + i / 2].values[own % 2 * 2 + i % 2];
    }
    return scores;
  }

  // Over the threads that share a row. The whole warp calls it.
  template <class Function>
  __device__ __forceinline__ static float Combine(float value, Function function) {
    value = function(value, __shfl_xor_sync(~0U, value, 1));
    return function(value, __shfl_xor_sync(~0U, value, 2));
  }

 private:
  static constexpr int kFragmentSide = 16;
  static constexpr int kFragments = kWarpSide / kFragmentSide;
  static constexpr int kCopiesInRow = Stage::kCols / 8;

  __device__ __forceinline__ static int Warp() { return threadIdx.x / cuda::kWarpThreads; }
  __device__ __forceinline__ static int Place() { return threadIdx.x % cuda::kWarpThreads; }
  __device__ __forceinline__ static int WarpRow() { return Warp() / 2 * kWarpSide; }
  __device__ __forceinline__ static int CopiedRow() { return threadIdx.x / kCopiesInRow; }
  __device__ __forceinline__ static int CopiedCol() { return threadIdx.x % kCopiesInRow * 8; }

  // A thread gets two columns of each fragment of 8. With bits 1 and 2 of a candidate's number
  // exchanged for bits 3 and 4, those of four fragments are 8 neighbours, which it stores at once.
  __device__ __forceinline__ static int CandidateIn(int row) {
    return (row & ~0b11110) | (row & 0b110) << 2 | (row & 0b11000) >> 2;
  }

  __device__ __forceinline__ void StartCopies(int step) const {
    Stage& stage = stages_[step % 2];
    const int col = step * Stage::kCols;
    HONE_UNROLL
    for (int row = 0; row < kSide; row += kThreads / kCopiesInRow) {
      cuda::StartCopy(&stage.vectors[row + CopiedRow()][CopiedCol()],
                      vectors_ + row * stride_ + col);
      cuda::StartCopy(&stage.candidates[row + CopiedRow()][CopiedCol()],
                      candidates_ + CandidateIn(row) * stride_ + col);
    }
  }

  __device__ __forceinline__ void AddProducts(const Stage& stage, int inner) {
    cuda::LeftFragment lefts[kFragments];
    HONE_UNROLL
    for (int down = 0; down < kFragments; ++down) {
      const int row = WarpRow() + down * kFragmentSide + Place() % 16;
      lefts[down] = cuda::LoadLeft(&stage.vectors[row][inner + Place() / 16 * 8]);
    }
    HONE_UNROLL
    for (int across = 0; across < kFragments; ++across) {
      // With its second and third quarters exchanged, a left fragment is two right ones.
      const int row = WarpCol() + across * kFragmentSide + Place() / 16 * 8 + Place() % 8;
      const auto both = cuda::LoadLeft(&stage.candidates[row][inner + Place() / 8 % 2 * 8]);
      HONE_UNROLL
      for (int down = 0; down < kFragments; ++down) {
        cuda::MultiplyAdd(lefts[down], {{both.words[0], both.words[1]}}, sums_[down][2 * across]);
        cuda::MultiplyAdd(lefts[down], {{both.words[2], both.words[3]}},
                          sums_[down][2 * across + 1]);
      }
    }
  }

  const Half* vectors_;
  const Half* candidates_;
  int stride_;
  Stages& stages_;
  cuda::SumFragment sums_[kFragments][2 * kFragments] = {};
};

}  // namespace hone::kge
