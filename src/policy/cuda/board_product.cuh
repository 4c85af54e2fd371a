#pragma once

// A 3x3 convolution of whole boards as a product on tensor cores. A block has four boards, and
// makes 128 outputs of them in a round. Each warp has a pair of boards and a strip of 32 outputs.
//
// The 16 rows of a fragment are one rank of both boards. So a fragment that is loaded once serves
// the three taps of a file, and the taps above and below the board are never multiplied.

#include "base/round_up.h"
#include "compute/cuda/pack.cuh"
#include "compute/cuda/ptx.cuh"
#include "policy/convolutions.h"

namespace hone::policy {

using Eight = cuda::Pack<8>;

// As whole words, which the compiler leaves packed.
struct alignas(16) EightHalves {
  uint32_t words[4];
};

inline constexpr int kSide = 8;
inline constexpr int kReach = 3;
inline constexpr int kWarp = 32;

inline constexpr int kTileBoards = 4;
inline constexpr int kStripCols = 32;
inline constexpr int kRoundStrips = 4;
inline constexpr int kRoundCols = kRoundStrips * kStripCols;
inline constexpr int kPairs = kTileBoards / 2;
inline constexpr int kFusedThreads = kPairs * kRoundStrips * kWarp;

// Inputs come to shared memory in chunks, and to the tensor cores in slices.
inline constexpr int kSliceCols = 16;
inline constexpr int kChunkSlices = 2;
inline constexpr int kChunkCols = kChunkSlices * kSliceCols;
inline constexpr int kChunkEights = kChunkCols / Eight::kSize;

__device__ __forceinline__ int OwnPair() { return threadIdx.x / (kRoundStrips * kWarp); }
__device__ __forceinline__ int OwnStrip() { return threadIdx.x / kWarp % kRoundStrips; }

// A chunk of a block's boards. A square of zeros lies between ranks, as the files -1 and 8.
class BoardChunk {
 public:
  __device__ __forceinline__ EightHalves& At(int board, int rank, int file, int eight) {
    return squares_[(board * kSide + rank) * (kSide + 1) + file + 1][eight];
  }

  __device__ __forceinline__ void ClearEdges() {
    static_assert((kRanks + 1) * kChunkEights <= kFusedThreads);
    const int rank = threadIdx.x / kChunkEights;
    if (rank <= kRanks) At(0, rank, -1, threadIdx.x % kChunkEights) = {};
  }

 private:
  static constexpr int kRanks = kTileBoards * kSide;
  // The unused vector puts the squares of a rank in different banks.
  EightHalves squares_[kRanks * (kSide + 1) + 1][kChunkEights + 1];
};

// Kernels are kept as the threads want them, and go straight to registers: by strip, slice, the
// tap's file, its rank, the half of the strip, and the place in the warp.
struct alignas(16) WeightVector {
  cuda::RightFragment fragments[2];
};

inline constexpr int kStripFragments = kStripCols / 8;
inline constexpr int kTapVectors = kStripFragments / 2;
inline constexpr int kFileVectors = kReach * kTapVectors * kWarp;
inline constexpr int kSliceVectors = kReach * kFileVectors;

struct PackedKernel {
  // A product reads kFileVectors beyond these, and does not use them.
  HONE_INLINE int64_t size() const {
    return int64_t{DivideUp(outputs, kStripCols)} * (inputs / kSliceCols) * kSliceVectors;
  }
  HONE_INLINE const WeightVector* Strip(int strip) const {
    return vectors + int64_t{strip} * (inputs / kSliceCols) * kSliceVectors;
  }

  WeightVector* vectors;
  int inputs;
  int outputs;
};

// A filter, or the one that takes gradients back through it, on its way to a PackedKernel.
struct Packing {
  Matrix weights;
  bool backward;
  PackedKernel packed;

  __device__ __forceinline__ uint32_t Bits(int output, int tap, int input) const {
    if (output >= packed.outputs) return 0;
    return backward ? weights.HalfRow((input + 1) * Filter::kTaps - 1 - tap)[output].bits
                    : weights.HalfRow(output * Filter::kTaps + tap)[input].bits;
  }

  __device__ __forceinline__ void Pack(uint32_t index) const {
    uint32_t rest = index;
    const auto take = [&](uint32_t count) {
      const uint32_t digit = rest % count;
      rest /= count;
      return static_cast<int>(digit);
    };
    const int member = take(4);
    const int group = take(kWarp / 4);
    const int half = take(kTapVectors);
    const int tap_rank = take(kReach);
    const int tap = tap_rank * kReach + take(kReach);
    const int first_input = take(packed.inputs / kSliceCols) * kSliceCols + 2 * member;
    // In this order of the outputs, a thread's sums are those of eight neighbours.
    const int first_output = rest * kStripCols + group / 2 * Eight::kSize + half * 4 + group % 2;
    WeightVector vector;
    HONE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int output = first_output + i / 2 * 2;
      const int input = first_input + i % 2 * 8;
      vector.fragments[i / 2].words[i % 2] = Bits(output, tap, input) | Bits(output, tap, input + 1)
                                                                            << 16;
    }
    packed.vectors[index] = vector;
  }
};

// A warp's sums. A thread has eight outputs on one file of both boards.
class StripProduct {
 public:
  __device__ __forceinline__ static int File() { return threadIdx.x % kWarp / 4; }
  // Within the round.
  __device__ __forceinline__ static int Col() {
    return OwnStrip() * kStripCols + threadIdx.x % 4 * Eight::kSize;
  }

  __device__ __forceinline__ explicit StripProduct(const WeightVector* strip)
      : unread_(strip + threadIdx.x % kWarp), coming_(ReadFile()) {}

  // Call it for all slices in their order. `slice` counts within the chunk.
  __device__ __forceinline__ void Add(BoardChunk& chunk, int slice) {
    const int place = threadIdx.x % kWarp;
    const int board = 2 * OwnPair() + place / kSide % 2;
    HONE_UNROLL
    for (int tap_file = 0; tap_file < kReach; ++tap_file) {
      // Rejoins threads that a last chunk has parted. Without it, nvcc 13 also spills for sm_90.
      __syncwarp();
      const FileOfTaps taps = coming_;
      coming_ = ReadFile();
      HONE_UNROLL
      for (int rank = 0; rank < kSide; ++rank) {
        const int file = place % kSide + tap_file - 1;
        AddRank(cuda::LoadLeft(&chunk.At(board, rank, file, 2 * slice + place / 16)), rank, taps);
      }
    }
  }

  // `board` counts within the pair.
  __device__ __forceinline__ Eight At(int board, int rank) const {
    return Eight::Fill([&](int i) { return sums_[rank][i / 2].values[2 * board + i % 2]; });
  }

 private:
  struct FileOfTaps {
    WeightVector vectors[kReach][kTapVectors];
  };

  __device__ __forceinline__ FileOfTaps ReadFile() {
    FileOfTaps taps;
    HONE_UNROLL
    for (int i = 0; i < kReach * kTapVectors; ++i) {
      taps.vectors[i / kTapVectors][i % kTapVectors] = unread_[i * kWarp];
    }
    unread_ += kFileVectors;
    return taps;
  }

  __device__ __forceinline__ void AddRank(const cuda::LeftFragment& inputs, int rank,
                                          const FileOfTaps& taps) {
    HONE_UNROLL
    for (int tap_rank = 0; tap_rank < kReach; ++tap_rank) {
      const int output_rank = rank + 1 - tap_rank;
      if (output_rank < 0 || output_rank >= kSide) continue;
      HONE_UNROLL
      for (int i = 0; i < kStripFragments; ++i) {
        cuda::MultiplyAdd(inputs, taps.vectors[tap_rank][i / 2].fragments[i % 2],
                          sums_[output_rank][i]);
      }
    }
  }

  const WeightVector* unread_;
  // Read a step ahead, so that the products hide the wait.
  FileOfTaps coming_;
  cuda::SumFragment sums_[kSide][kStripFragments] = {};
};

}  // namespace hone::policy
