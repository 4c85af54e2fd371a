#pragma once

// The GPU's schedules for compute/map.h. A .cu file compiles them for an operation with one of
// the macros at the end, inside namespace hone.

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "compute/cuda/map.h"
#include "compute/cuda/pack.cuh"
#include "compute/cuda/runtime.cuh"

namespace hone::cuda {

inline constexpr int kBlockThreads = 256;
inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
// Each block of a sum ends in an atomic add to one address, so sums use few, long-lived blocks.
inline constexpr int kSummingBlocksPerMultiprocessor = 32;

template <class Op>
__global__ void __launch_bounds__(kBlockThreads)
    ForEachKernel(int64_t count, const __grid_constant__ Op op, [[maybe_unused]] double* total) {
  const int64_t first = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if constexpr (std::is_void_v<decltype(op(first))>) {
    if (first < count) op(first);
  } else {
    float sum = 0;
    for (int64_t index = first; index < count; index += int64_t{gridDim.x} * kBlockThreads) {
      sum += op(index);
    }
    using Reduce = cub::BlockReduce<float, kBlockThreads>;
    __shared__ typename Reduce::TempStorage scratch;
    sum = Reduce(scratch).Sum(sum);
    if (threadIdx.x == 0 && total != nullptr) atomicAdd(total, double{sum});
  }
}

// One warp a row.
template <class Lane, class Op>
__global__ void __launch_bounds__(kBlockThreads)
    SumRowsKernel(Extent extent, const __grid_constant__ Op op, float* sums) {
  const int warp = threadIdx.x / kWarpThreads;
  const int thread = threadIdx.x % kWarpThreads;
  const int64_t row = int64_t{blockIdx.x} * kBlockWarps + warp;
  if (row >= extent.rows) return;
  float sum = 0;
#pragma unroll 4
  for (int col = thread * Lane::kSize; col < extent.cols; col += kWarpThreads * Lane::kSize) {
    sum += Sum(op.template At<Lane>(row, col));
  }
  using Reduce = cub::WarpReduce<float>;
  __shared__ typename Reduce::TempStorage scratch[kBlockWarps];
  sum = Reduce(scratch[warp]).Sum(sum);
  if (thread == 0) sums[row] = sum;
}

// A block of SumColumns is a square of threads, which takes a tile of this many lanes and rows.
inline constexpr int kTileLanes = 16;
inline constexpr int kTileRows = 128;

template <class Lane, class Op>
__global__ void __launch_bounds__(kBlockThreads)
    SumColumnsKernel(Extent extent, const __grid_constant__ Op op, int tiles_across, double* sums) {
  constexpr int kSums = kSumsOf<Lane, Op>;
  constexpr int kTileCols = kTileLanes * Lane::kSize;
  constexpr int kThreadsDown = kBlockThreads / kTileLanes;
  alignas(16) __shared__ float partial[kSums][kThreadsDown][kTileCols];

  const int first_col = blockIdx.x % tiles_across * kTileCols;
  const int64_t first_row = int64_t{blockIdx.x / tiles_across} * kTileRows;
  const int64_t end = std::min<int64_t>(first_row + kTileRows, extent.rows);
  const int across = threadIdx.x % kTileLanes * Lane::kSize;
  const int down = threadIdx.x / kTileLanes;
  if (first_col + across < extent.cols && first_row + down < end) {
    const auto own = SumDown<Lane>(op, first_row + down, end, kThreadsDown, first_col + across);
    HONE_UNROLL
    for (int sum = 0; sum < kSums; ++sum) own.of[sum].Store(&partial[sum][down][across]);
  }
  __syncthreads();
  for (int index = threadIdx.x; index < kSums * kTileCols; index += kBlockThreads) {
    const int sum = index / kTileCols;
    const int col = index % kTileCols;
    if (first_col + col >= extent.cols) continue;
    float total = 0;
    for (int row = 0; row < kThreadsDown && first_row + row < end; ++row) {
      total += partial[sum][row][col];
    }
    atomicAdd(sums + sum * extent.cols + first_col + col, double{total});
  }
}

// A row of fewer columns leaves most of a block idle, so it gets one warp.
inline constexpr int kFewestColumnsForBlock = 1024;

template <int kThreads>
struct BlockTeam {
  __device__ static int rank() { return threadIdx.x; }
  __device__ static int size() { return kThreads; }
  __device__ static void Sync() { __syncthreads(); }
  __device__ static float Sum(float value) {
    return Combine(value, [](float a, float b) { return a + b; });
  }
  __device__ static float Max(float value) {
    return Combine(value, [](float a, float b) { return fmaxf(a, b); });
  }

  template <class Function>
  __device__ static float Combine(float value, Function function) {
    using Reduce = cub::BlockReduce<float, kThreads>;
    __shared__ typename Reduce::TempStorage scratch;
    __shared__ float result;
    value = Reduce(scratch).Reduce(value, function);
    if (rank() == 0) result = value;
    Sync();
    value = result;
    Sync();
    return value;
  }
};

template <int kThreads, class Op>
__global__ void __launch_bounds__(kThreads)
    ForEachRowKernel(const __grid_constant__ Op op, double* total) {
  const BlockTeam<kThreads> team;
  const float share = op.template Row<Pack<8>>(team, blockIdx.x);
  if (total == nullptr) return;
  const float sum = team.Sum(share);
  if (team.rank() == 0) atomicAdd(total, double{sum});
}

// Turns a thread's index into the row and column of its lane.
template <class Lane, class Op>
struct AtIndex {
  Op op;
  uint32_t lanes_per_row;

  HONE_INLINE auto operator()(int64_t index) const {
    // A 64-bit division costs several times more.
    const int64_t row =
        index >> 32 == 0 ? static_cast<uint32_t>(index) / lanes_per_row : index / lanes_per_row;
    const int col = static_cast<int>(index - row * lanes_per_row) * Lane::kSize;
    if constexpr (std::is_void_v<decltype(op.template At<Lane>(row, col))>) {
      op.template At<Lane>(row, col);
    } else {
      return Sum(op.template At<Lane>(row, col));
    }
  }
};

template <class Op>
inline constexpr bool kReturnsValue = !std::is_void_v<std::invoke_result_t<const Op&, int64_t>>;

inline int64_t BlocksFor(int64_t count, int per_block) {
  return (count + per_block - 1) / per_block;
}

template <class Op>
void ForEach(Device& device, int64_t count, const Op& op, double* total) {
  int64_t blocks = BlocksFor(count, kBlockThreads);
  if constexpr (kReturnsValue<Op>) {
    blocks = std::min<int64_t>(blocks, kSummingBlocksPerMultiprocessor * MultiprocessorsOf(device));
  }
  Launch(device, ForEachKernel<Op>, blocks, kBlockThreads, count, op, total);
}

template <class Lane, class Op>
void MapLanes(Device& device, Extent extent, const Op& op, double* total) {
  const uint32_t lanes_per_row = extent.cols / Lane::kSize;
  cuda::ForEach(device, extent.rows * lanes_per_row, AtIndex<Lane, Op>{op, lanes_per_row}, total);
}

template <class Op>
void Map(Device& device, Extent extent, const Op& op, double* total) {
  if (extent.InEights()) return MapLanes<Pack<8>>(device, extent, op, total);
  MapLanes<Pack<1>>(device, extent, op, total);
}

template <class Op>
void SumRows(Device& device, Extent extent, const Op& op, float* sums) {
  Launch(device, extent.InEights() ? SumRowsKernel<Pack<8>, Op> : SumRowsKernel<Pack<1>, Op>,
         BlocksFor(extent.rows, kBlockWarps), kBlockThreads, extent, op, sums);
}

template <class Lane, class Op>
void SumColumnLanes(Device& device, Extent extent, const Op& op, double* sums) {
  device.Zero(sums, sizeof(double) * kSumsOf<Lane, Op> * extent.cols);
  const auto tiles_across = static_cast<int>(BlocksFor(extent.cols, kTileLanes * Lane::kSize));
  Launch(device, SumColumnsKernel<Lane, Op>, tiles_across * BlocksFor(extent.rows, kTileRows),
         kBlockThreads, extent, op, tiles_across, sums);
}

template <class Op>
void SumColumns(Device& device, Extent extent, const Op& op, double* sums) {
  if (extent.InEights()) return SumColumnLanes<Pack<8>>(device, extent, op, sums);
  SumColumnLanes<Pack<1>>(device, extent, op, sums);
}

template <class Op>
void ForEachRow(Device& device, Extent extent, const Op& op, double* total) {
  if (extent.cols < kFewestColumnsForBlock) {
    Launch(device, ForEachRowKernel<kWarpThreads, Op>, extent.rows, kWarpThreads, op, total);
  } else {
    Launch(device, ForEachRowKernel<kBlockThreads, Op>, extent.rows, kBlockThreads, op, total);
  }
}

}  // namespace hone::cuda

#define HONE_CUDA_MAP(...) template void cuda::Map(Device&, Extent, const __VA_ARGS__&, double*)
#define HONE_CUDA_SUM_ROWS(...) \
  template void cuda::SumRows(Device&, Extent, const __VA_ARGS__&, float*)
#define HONE_CUDA_SUM_COLUMNS(...) \
  template void cuda::SumColumns(Device&, Extent, const __VA_ARGS__&, double*)
#define HONE_CUDA_FOR_EACH_ROW(...) \
  template void cuda::ForEachRow(Device&, Extent, const __VA_ARGS__&, double*)
#define HONE_CUDA_FOR_EACH(...) \
  template void cuda::ForEach(Device&, int64_t, const __VA_ARGS__&, double*)
