#pragma once

// Small matrices in shared memory, and their products. T is Half, whose products run on tensor
// cores, or float. All threads of a block call each function, and the caller places the barriers.

#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <mma.h>

#include <type_traits>

#include "compute/cuda/pack.cuh"

namespace hone::commentary {

inline constexpr int kTileThreads = 128;
inline constexpr int kVectorBytes = 16;

// A tile's row holds 128 bytes of a head. One vector more between rows spreads them over the banks.
template <class T>
inline constexpr int kTileCols = 128 / sizeof(T);
template <class T>
inline constexpr int kTileStride = (128 + kVectorBytes) / sizeof(T);
// Of the fp32 results of products.
inline constexpr int kSumCols = 64;
inline constexpr int kSumStride = kSumCols + kVectorBytes / sizeof(float);

// Part of a matrix in global memory.
template <class T>
struct Window {
  T* data;
  int64_t stride;
  int rows;
  int cols;
  // Whether it can be moved 8 elements at a time.
  bool aligned;
};

template <class T, int kRows>
struct alignas(32) Tile {
  // What the window does not cover becomes zero.
  __device__ __forceinline__ void Load(const Window<T>& from) {
    constexpr int kVectorSize = kVectorBytes / sizeof(T);
    constexpr int kVectorsAcross = kTileCols<T> / kVectorSize;
    constexpr int kRowsAtOnce = kTileThreads / kVectorsAcross;
    struct alignas(kVectorBytes) Vector {
      T values[kVectorSize];
    };
    const int col = threadIdx.x % kVectorsAcross * kVectorSize;
    const int first_row = threadIdx.x / kVectorsAcross;
    if (!from.aligned) return LoadSingly(from);
    HONE_UNROLL
    for (int turn = 0; turn < kRows / kRowsAtOnce; ++turn) {
      const int row = first_row + turn * kRowsAtOnce;
      Vector vector = {};
      if (row < from.rows && col < from.cols) {
        vector = *reinterpret_cast<const Vector*>(from.data + row * from.stride + col);
      }
      *reinterpret_cast<Vector*>(values + row * kTileStride<T> + col) = vector;
    }
  }

  __device__ __forceinline__ void LoadSingly(const Window<T>& from) {
    const int col = threadIdx.x % kTileCols<T>;
#pragma unroll 1
    for (int row = threadIdx.x / kTileCols<T>; row < kRows; row += kTileThreads / kTileCols<T>) {
      const bool inside = row < from.rows && col < from.cols;
      values[row * kTileStride<T> + col] = inside ? from.data[row * from.stride + col] : T();
    }
  }

  T values[kRows * kTileStride<T>];
};

// A factor in shared memory.
template <class T, int kStride, bool kTransposed = false>
struct Operand {
  static constexpr int kRowStride = kStride;
  using Order = std::conditional_t<kTransposed, nvcuda::wmma::col_major, nvcuda::wmma::row_major>;

  __device__ __forceinline__ const T* At(int row, int col) const {
    return data + (kTransposed ? col * kStride + row : row * kStride + col);
  }
  __device__ __forceinline__ Operand<T, kStride, !kTransposed> Transposed() const { return {data}; }

  const T* data;
};

template <class T, int kRows>
__device__ __forceinline__ Operand<T, kTileStride<T>> OperandOf(const Tile<T, kRows>& tile) {
  return {tile.values};
}

// The sizes that matter in a product. Beyond them the factors hold zeros, which need no work.
struct Sizes {
  int rows;
  int cols;
  int inner;
};

// A sum of products, in the registers of the block. Store writes all of it, kSumStride to a row.
template <class T, int kRows, int kCols>
class TileSum;

// Each warp has 16 columns.
template <int kRows, int kCols>
class TileSum<Half, kRows, kCols> {
 public:
  __device__ __forceinline__ TileSum() {
    HONE_UNROLL
    for (auto& sum : sums_) nvcuda::wmma::fill_fragment(sum, 0.0F);
  }

  template <class Left, class Right>
  __device__ __forceinline__ void Add(Left left, Right right, Sizes sizes) {
    if (FirstCol() >= sizes.cols) return;
    for (int inner = 0; inner < sizes.inner; inner += kSide) {
      const auto right_part = Fetch<nvcuda::wmma::matrix_b>(right, inner, FirstCol());
      HONE_UNROLL
      for (int block = 0; block < kBlocks; ++block) {
        if (block * kSide >= sizes.rows) continue;
        const auto left_part = Fetch<nvcuda::wmma::matrix_a>(left, block * kSide, inner);
        nvcuda::wmma::mma_sync(sums_[block], left_part, right_part, sums_[block]);
      }
    }
  }

  __device__ __forceinline__ void Store(float* to) const {
    HONE_UNROLL
    for (int block = 0; block < kBlocks; ++block) {
      nvcuda::wmma::store_matrix_sync(to + block * kSide * kSumStride + FirstCol(), sums_[block],
                                      kSumStride, nvcuda::wmma::mem_row_major);
    }
  }

 private:
  static constexpr int kSide = 16;
  static constexpr int kWarp = 32;
  static constexpr int kBlocks = kRows / kSide;
  static_assert(kCols == kTileThreads / kWarp * kSide);

  __device__ __forceinline__ static int FirstCol() { return threadIdx.x / kWarp * kSide; }

  template <class Use, class Factor>
  __device__ __forceinline__ static auto Fetch(Factor factor, int row, int col) {
    nvcuda::wmma::fragment<Use, kSide, kSide, kSide, __half, typename Factor::Order> part;
    nvcuda::wmma::load_matrix_sync(part, reinterpret_cast<const __half*>(factor.At(row, col)),
                                   Factor::kRowStride);
    return part;
  }

  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, kSide, kSide, kSide, float> sums_[kBlocks];
};

// Each thread has neighbouring rows of one column.
template <int kRows, int kCols>
class TileSum<float, kRows, kCols> {
 public:
  template <class Left, class Right>
  __device__ __forceinline__ void Add(Left left, Right right, Sizes sizes) {
    if (Col() >= sizes.cols || FirstRow() >= sizes.rows) return;
    for (int inner = 0; inner < sizes.inner; ++inner) {
      const float factor = *right.At(inner, Col());
      HONE_UNROLL
      for (int row = 0; row < kOwnRows; ++row) {
        sums_[row] += *left.At(FirstRow() + row, inner) * factor;
      }
    }
  }

  __device__ __forceinline__ void Store(float* to) const {
    HONE_UNROLL
    for (int row = 0; row < kOwnRows; ++row)
      to[(FirstRow() + row) * kSumStride + Col()] = sums_[row];
  }

 private:
  static constexpr int kOwnRows = kRows * kCols / kTileThreads;

  __device__ __forceinline__ static int Col() { return threadIdx.x % kCols; }
  __device__ __forceinline__ static int FirstRow() { return threadIdx.x / kCols * kOwnRows; }

  float sums_[kOwnRows] = {};
};

// For work on single elements, four threads share each of 32 rows. A Strip is one thread's elements
// of such a matrix: 8 neighbours in every 32 columns.
inline constexpr int kStripRows = 32;
inline constexpr int kStripsPerRow = kTileThreads / kStripRows;

__device__ __forceinline__ int StripRow() { return threadIdx.x / kStripsPerRow; }
__device__ __forceinline__ int StripIndex() { return threadIdx.x % kStripsPerRow; }

template <int kCols>
struct Strip {
  using Eight = cuda::Pack<8>;
  static constexpr int kPacks = kCols / (kStripsPerRow * Eight::kSize);

  __device__ __forceinline__ static int ColOf(int pack) {
    return (pack * kStripsPerRow + StripIndex()) * Eight::kSize;
  }

  // From where a TileSum was stored.
  __device__ __forceinline__ static Strip Load(const float* sums) {
    Strip strip;
    HONE_UNROLL
    for (int pack = 0; pack < kPacks; ++pack) {
      strip.packs[pack] = Eight::Load(sums + StripRow() * kSumStride + ColOf(pack));
    }
    return strip;
  }

  // Turns such a place into a factor. Every thread must have finished with the sums.
  template <class T>
  __device__ __forceinline__ auto Replace(float* sums) const {
    constexpr int kStride = kSumStride * sizeof(float) / sizeof(T);
    T* data = reinterpret_cast<T*>(sums);
    HONE_UNROLL
    for (int pack = 0; pack < kPacks; ++pack) {
      packs[pack].Store(data + StripRow() * kStride + ColOf(pack));
    }
    return Operand<T, kStride>{data};
  }

  template <class T>
  __device__ __forceinline__ void Put(const Window<T>& to, bool add) const {
    if (StripRow() >= to.rows) return;
    HONE_UNROLL
    for (int pack = 0; pack < kPacks; ++pack) {
      T* place = to.data + StripRow() * to.stride + ColOf(pack);
      const int room = to.cols - ColOf(pack);
      if (to.aligned) {
        if (room > 0) PutLane(packs[pack], place, add);
        continue;
      }
      HONE_UNROLL
      for (int i = 0; i < Eight::kSize; ++i) {
        if (i < room) PutLane(Eight::Single(packs[pack][i]), place + i, add);
      }
    }
  }

  template <class Lane, class T>
  __device__ __forceinline__ static void PutLane(const Lane& value, T* place, bool add) {
    (add ? value + Lane::Load(place) : value).Store(place);
  }

  Eight packs[kPacks];
};

}  // namespace hone::commentary
