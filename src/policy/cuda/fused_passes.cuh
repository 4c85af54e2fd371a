#pragma once

// The passes of norm_kernels.h as the two ends of a convolution. Their loads are apart from their
// arithmetic, so that many can be under way at once.

#include <algorithm>

#include "policy/cuda/board_product.cuh"
#include "policy/norm_kernels.h"

namespace hone::policy {

enum class Direction { kForward, kBackward };

// A norm's side of a convolution. `sum` is what it normalises, and only a gradient needs that.
// `addend` may be empty.
struct Pass {
  Coefficients norm;
  Matrix sum;
  Matrix addend;
  Matrix result;
};

// A block's share of contiguous matrices that have the shape of `batch`.
class Boards {
 public:
  __device__ __forceinline__ explicit Boards(const Matrix& batch)
      : count_(std::min<int>(batch.rows / games::kSquares - blockIdx.x * kTileBoards,
                             int{kTileBoards})),
        cols_(batch.cols) {}

  __device__ __forceinline__ int count() const { return count_; }

  __device__ __forceinline__ EightHalves& At(const Matrix& matrix, int board, int square,
                                             int col) const {
    // Counted in vectors, the largest batch needs only 32 bits, which saves registers.
    const uint32_t row = (blockIdx.x * kTileBoards + board) * games::kSquares + square;
    return static_cast<EightHalves*>(matrix.data)[row * (cols_ / Eight::kSize) + col / 8U];
  }

 private:
  int count_;
  uint32_t cols_;
};

__device__ __forceinline__ Eight Widen(EightHalves halves) {
  return Eight::Fill([&](int i) {
    return __half2float(__half_raw{static_cast<uint16_t>(halves.words[i / 2] >> i % 2 * 16)});
  });
}

__device__ __forceinline__ EightHalves Narrow(const Eight& value) {
  const auto bits = [&](int i) -> uint32_t { return __half_raw(__float2half(value[i])).x; };
  EightHalves halves;
  HONE_UNROLL
  for (int i = 0; i < 4; ++i) halves.words[i] = bits(2 * i) | bits(2 * i + 1) << 16;
  return halves;
}

// nvcc splits a plain assignment into four stores.
__device__ __forceinline__ void Put(const EightHalves& halves, EightHalves& global) {
#ifdef __CUDACC__
  __stwb(reinterpret_cast<uint4*>(&global),
         {halves.words[0], halves.words[1], halves.words[2], halves.words[3]});
#else
  global = halves;
#endif
}

// Those of eight columns, in registers. From memory they would be read again after every store.
class HeldCoefficients {
 public:
  HeldCoefficients() = default;
  __device__ __forceinline__ HeldCoefficients(const Coefficients& all, int col) {
    HONE_UNROLL
    for (int row = 0; row < Coefficients::kRows; ++row) {
      all.Load<Eight>(static_cast<Coefficients::Row>(row), col).Store(values_[row]);
    }
  }

  __device__ __forceinline__ Coefficients View() { return {values_[0], Eight::kSize}; }

 private:
  alignas(16) float values_[Coefficients::kRows][Eight::kSize];
};

// Fills chunks with the convolution's input. A thread has eight columns of one square of each
// board, and touches nothing else, so no barrier is needed between Start and Finish.
template <Direction kDirection>
class Inlet {
 public:
  static constexpr bool kBackward = kDirection == Direction::kBackward;
  static_assert(games::kSquares * kChunkEights == kFusedThreads);

  // Where a pass's sum and addend wait.
  struct Landing {
    EightHalves of[kBackward ? 2 * kTileBoards : 1][kFusedThreads];
  };

  // It makes pass.result from `source`, or if `ready` only reads it.
  __device__ __forceinline__ Inlet(const Matrix& source, const Pass& pass, bool ready,
                                   Landing& landing)
      : source_(source), pass_(pass), ready_(ready), landing_(landing), boards_(pass.result) {}

  __device__ __forceinline__ void Start(int index, BoardChunk& chunk) const {
    const int col = Col(index);
    if (col >= pass_.result.cols) return;
    HONE_UNROLL
    for (int board = 0; board < kTileBoards; ++board) {
      if (board >= boards_.count()) break;
      const auto copy = [&](const Matrix& from, EightHalves& to) {
        cuda::StartCopy(&to, &boards_.At(from, board, Square(), col));
      };
      copy(ready_ ? pass_.result : source_, Own(chunk, board));
      if (!kBackward || ready_) continue;
      copy(pass_.sum, SumOf(board));
      if (pass_.addend) copy(pass_.addend, AddendOf(board));
    }
  }

  __device__ __forceinline__ void Finish(int index, BoardChunk& chunk) const {
    const int col = Col(index);
    if (col >= pass_.result.cols) return;
    if (ready_) return cuda::AwaitCopies();
    HeldCoefficients norm(pass_.norm, col);
    cuda::AwaitCopies();
    HONE_UNROLL
    for (int board = 0; board < kTileBoards; ++board) {
      if (board >= boards_.count()) break;
      const EightHalves made = Narrow(Make(norm.View(), Widen(Own(chunk, board)), board));
      Own(chunk, board) = made;
      Put(made, boards_.At(pass_.result, board, Square(), col));
    }
  }

 private:
  __device__ __forceinline__ static int Square() { return threadIdx.x / kChunkEights; }
  __device__ __forceinline__ static int Col(int index) {
    return index * kChunkCols + threadIdx.x % kChunkEights * Eight::kSize;
  }
  __device__ __forceinline__ static EightHalves& Own(BoardChunk& chunk, int board) {
    return chunk.At(board, Square() / kSide, Square() % kSide, threadIdx.x % kChunkEights);
  }
  __device__ __forceinline__ EightHalves& SumOf(int board) const {
    return landing_.of[board][threadIdx.x];
  }
  __device__ __forceinline__ EightHalves& AddendOf(int board) const {
    return SumOf(kTileBoards + board);
  }

  __device__ __forceinline__ Eight Make(const Coefficients& norm, const Eight& source,
                                        int board) const {
    if (!kBackward) return norm.Activated(source, 0);
    const Eight gradient = norm.InputGradient(source, Widen(SumOf(board)), 0);
    return pass_.addend ? gradient + Widen(AddendOf(board)) : gradient;
  }

  const Matrix& source_;
  const Pass& pass_;
  bool ready_;
  Landing& landing_;
  Boards boards_;
};

using NormSums = Terms<Eight, 2>;

// Stores a thread's outputs, which begin at `col`, and returns their sums for the next norm.
template <Direction kDirection>
__device__ __forceinline__ NormSums Drain(const StripProduct& product, const Pass& pass, int col) {
  constexpr bool kBackward = kDirection == Direction::kBackward;
  const Boards boards(pass.result);
  HeldCoefficients norm = kBackward ? HeldCoefficients(pass.norm, col) : HeldCoefficients();
  NormSums total = {{0.0F, 0.0F}};
  HONE_UNROLL
  for (int board = 0; board < 2; ++board) {
    if (2 * OwnPair() + board >= boards.count()) break;
    const auto place = [&](const Matrix& matrix, int rank) -> EightHalves& {
      return boards.At(matrix, 2 * OwnPair() + board, rank * kSide + product.File(), col);
    };
    const auto fetch = [&](const Matrix& matrix, EightHalves(&file)[kSide]) {
      HONE_UNROLL
      for (int rank = 0; rank < kSide; ++rank) file[rank] = place(matrix, rank);
    };
    EightHalves sums[kSide] = {};
    EightHalves addends[kSide] = {};
    if (kBackward) fetch(pass.sum, sums);
    if (pass.addend) fetch(pass.addend, addends);
    HONE_UNROLL
    for (int rank = 0; rank < kSide; ++rank) {
      const Eight value = product.At(board, rank) + Widen(addends[rank]);
      Put(Narrow(value), place(pass.result, rank));
      const NormSums terms =
          kBackward ? norm.View().GradientTerms(value, Widen(sums[rank]), 0) : MomentTerms(value);
      total = {{total.of[0] + terms.of[0], total.of[1] + terms.of[1]}};
    }
  }
  return total;
}

}  // namespace hone::policy
