// L1 distances and their gradients, on tiles in shared memory.

#include <algorithm>

#include "base/round_up.h"
#include "compute/cuda/map.cuh"
#include "kge/comparison.h"
#include "kge/distance_kernels.h"

namespace hone::kge {
namespace {

using Four = cuda::Pack<4>;

// The threads of a block stand in rows of 16.
constexpr int kThreadsAcross = 16;
// A block has a square of results with this side, and takes this many terms of each at a time.
constexpr int kSide = 64;
constexpr int kTerms = 32;

__device__ __forceinline__ int Across() { return threadIdx.x % kThreadsAcross; }
__device__ __forceinline__ int Down() { return threadIdx.x / kThreadsAcross; }

template <int kRows, int kCols>
struct alignas(16) Tile {
  // Whatever lies outside `from` becomes zero, and so adds to no distance and no gradient.
  template <int kThreads>
  __device__ __forceinline__ void Load(const Matrix& from, int64_t first_row, int64_t first_col) {
    constexpr int kRowsAtOnce = kThreads / kCols;
    const int row = threadIdx.x / kCols;
    const int col = threadIdx.x % kCols;
    const int rows =
        first_col + col < from.cols ? std::min(from.rows - first_row, int64_t{kRows}) : 0;
    const float* const first = from.FloatRow(first_row + row) + first_col + col;
    HONE_UNROLL
    for (int down = 0; down < kRows; down += kRowsAtOnce) {
      values[row + down][col] = row + down < rows ? first[down * from.stride] : 0;
    }
  }

  // The four further columns spread the rows over the banks.
  float values[kRows][kCols + Four::kSize];
};

// The real and imaginary parts of a matrix, or all of it.
template <bool kComplex>
struct Parts {
  static constexpr int kCount = kComplex ? 2 : 1;
  using Value = std::conditional_t<kComplex, Pair<Four>, Four>;

  static Parts Of(const Matrix& matrix) {
    const int cols = matrix.cols / kCount;
    Parts parts;
    for (int part = 0; part < kCount; ++part) parts.of[part] = matrix.Cols(part * cols, cols);
    return parts;
  }

  template <class Function>
  __device__ __forceinline__ static Value Join(Function part) {
    if constexpr (kComplex) {
      return {part(0), part(1)};
    } else {
      return part(0);
    }
  }

  Matrix of[kCount];
};

template <bool kComplex, int kRows, int kCols>
struct PartTiles {
  template <int kThreads>
  __device__ __forceinline__ void Load(const Parts<kComplex>& from, int64_t row, int col) {
    HONE_UNROLL
    for (int part = 0; part < Parts<kComplex>::kCount; ++part) {
      of[part].template Load<kThreads>(from.of[part], row, col);
    }
  }

  __device__ __forceinline__ auto At(int row, int col) const {
    return Parts<kComplex>::Join([&](int part) { return Four::Load(&of[part].values[row][col]); });
  }

  Tile<kRows, kCols> of[Parts<kComplex>::kCount];
};

constexpr int kDistanceThreads = 128;

// A thread has 8 queries and 4 candidates.
template <bool kComplex>
__global__ void __launch_bounds__(kDistanceThreads)
    DistancesKernel(Parts<kComplex> vectors, Parts<kComplex> candidates, Matrix scores,
                    int tiles_down) {
  constexpr int kQueries = kSide * kThreadsAcross / kDistanceThreads;
  constexpr int kCandidates = kSide / kThreadsAcross;
  __shared__ PartTiles<kComplex, kSide, kTerms> vector_tiles;
  __shared__ PartTiles<kComplex, kSide, kTerms> candidate_tiles;
  const int64_t first_query = int64_t{blockIdx.x % tiles_down} * kSide;
  const int first_candidate = blockIdx.x / tiles_down * kSide;
  float sums[kQueries][kCandidates] = {};
  for (int first = 0; first < vectors.of[0].cols; first += kTerms) {
    vector_tiles.template Load<kDistanceThreads>(vectors, first_query, first);
    candidate_tiles.template Load<kDistanceThreads>(candidates, first_candidate, first);
    __syncthreads();
#pragma unroll 1
    for (int col = 0; col < kTerms && first + col < vectors.of[0].cols; col += Four::kSize) {
      HONE_UNROLL
      for (int i = 0; i < kQueries; ++i) {
        HONE_UNROLL
        for (int j = 0; j < kCandidates; ++j) {
          sums[i][j] += Sum(Modulus(vector_tiles.At(Down() * kQueries + i, col) -
                                    candidate_tiles.At(j * kThreadsAcross + Across(), col)));
        }
      }
    }
    __syncthreads();
  }
  HONE_UNROLL
  for (int i = 0; i < kQueries; ++i) {
    const int64_t query = first_query + Down() * kQueries + i;
    if (query >= scores.rows) continue;
    HONE_UNROLL
    for (int j = 0; j < kCandidates; ++j) {
      scores.FloatRow(query)[first_candidate + j * kThreadsAcross + Across()] = -sums[i][j];
    }
  }
}

// Both gradients are the same sum: each row moves towards each of the others by their pair's slope.
template <bool kComplex>
struct Pull {
  Parts<kComplex> rows;
  Parts<kComplex> others;
  Parts<kComplex> gradients;
  Matrix slopes;
  // The blocks form a box of so many tiles down and across, and then of ranges of the others.
  int tiles_down;
  int tiles_across;
  int others_in_range;
};

constexpr int kPullThreads = 256;

__device__ __forceinline__ Four LoadInside(const Matrix& from, int64_t row, int col) {
  return Four::Fill([&](int i) {
    return row < from.rows && col + i < from.cols ? from.FloatRow(row)[col + i] : 0;
  });
}

__device__ __forceinline__ void AddInside(const Four& sum, const Matrix* to, int64_t row, int col) {
  HONE_UNROLL
  for (int i = 0; i < Four::kSize; ++i) {
    if (row < to->rows && col + i < to->cols) atomicAdd(to->FloatRow(row) + col + i, sum[i]);
  }
}

__device__ __forceinline__ void AddInside(const Pair<Four>& sum, const Matrix* to, int64_t row,
                                          int col) {
  AddInside(sum.low, to, row, col);
  AddInside(sum.high, to + 1, row, col);
}

// A thread has 4 columns of 4 rows. `kByColumn` says that the slopes have a column for each row.
template <bool kComplex, bool kByColumn>
__global__ void __launch_bounds__(kPullThreads)
    PullKernel(const __grid_constant__ Pull<kComplex> pull) {
  constexpr int kRows = kSide * kThreadsAcross / kPullThreads;
  __shared__ PartTiles<kComplex, kTerms, kSide> others;
  __shared__ std::conditional_t<kByColumn, Tile<kTerms, kSide>, Tile<kSide, kTerms>> slopes;
  const int first_col = blockIdx.x % pull.tiles_across * kSide;
  const int64_t first_row = int64_t{blockIdx.x / pull.tiles_across % pull.tiles_down} * kSide;
  const int64_t begin =
      int64_t{blockIdx.x / pull.tiles_across / pull.tiles_down} * pull.others_in_range;
  const int64_t end = std::min(begin + pull.others_in_range, pull.others.of[0].rows);
  const int row = Down() * kRows;
  const int col = Across() * Four::kSize;
  typename Parts<kComplex>::Value own[kRows];
  typename Parts<kComplex>::Value sums[kRows] = {};
  HONE_UNROLL
  for (int i = 0; i < kRows; ++i) {
    own[i] = Parts<kComplex>::Join([&](int part) {
      return LoadInside(pull.rows.of[part], first_row + row + i, first_col + col);
    });
  }
  for (int64_t first = begin; first < end; first += kTerms) {
    others.template Load<kPullThreads>(pull.others, first, first_col);
    slopes.template Load<kPullThreads>(pull.slopes, kByColumn ? first : first_row,
                                       kByColumn ? first_row : first);
    __syncthreads();
#pragma unroll 4
    for (int other = 0; other < kTerms; ++other) {
      HONE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const float slope =
            kByColumn ? slopes.values[other][row + i] : slopes.values[row + i][other];
        sums[i] = sums[i] + Towards(others.At(other, col), own[i], slope);
      }
    }
    __syncthreads();
  }
  HONE_UNROLL
  for (int i = 0; i < kRows; ++i) {
    AddInside(sums[i], pull.gradients.of, first_row + row + i, first_col + col);
  }
}

template <bool kComplex>
class L1Distances : public Comparison {
 public:
  L1Distances(Device& device, const Matrix& candidates)
      : device_(device), candidates_(candidates) {}

  void Forward(const Compared& block) override {
    static_assert(kPadding % kSide == 0, "a tile may reach into the padding of the scores");
    const auto tiles_down = static_cast<int>(DivideUp(block.scores.rows, kSide));
    cuda::Launch(device_, DistancesKernel<kComplex>, tiles_down * DivideUp(candidates_.rows, kSide),
                 kDistanceThreads, Parts<kComplex>::Of(block.vectors),
                 Parts<kComplex>::Of(candidates_), block.scores, tiles_down);
  }

  void Backward(const Compared& block, const Matrix& gradients, Write write) override {
    PullRows<false>(block.vectors, candidates_, block.scores, block.vector_gradients,
                    Write::kAssign);
    PullRows<true>(candidates_, block.vectors, block.scores, gradients, write);
  }

 private:
  // A batch alone has too few tiles to fill a GPU, so several blocks share each sum.
  static constexpr int kBlocksPerMultiprocessor = 16;

  template <bool kByColumn>
  void PullRows(const Matrix& rows, const Matrix& others, const Matrix& slopes,
                const Matrix& gradients, Write write) {
    if (write == Write::kAssign) {
      device_.Zero(gradients.data, sizeof(float) * gradients.rows * gradients.stride);
    }
    Pull<kComplex> pull = {Parts<kComplex>::Of(rows),
                           Parts<kComplex>::Of(others),
                           Parts<kComplex>::Of(gradients),
                           slopes,
                           static_cast<int>(DivideUp(rows.rows, kSide)),
                           DivideUp(rows.cols / Parts<kComplex>::kCount, kSide),
                           0};
    const int64_t tiles = int64_t{pull.tiles_down} * pull.tiles_across;
    const int64_t ranges =
        DivideUp(kBlocksPerMultiprocessor * cuda::MultiprocessorsOf(device_), tiles);
    pull.others_in_range = static_cast<int>(RoundUp(DivideUp(others.rows, ranges), 2 * kTerms));
    cuda::Launch(device_, PullKernel<kComplex, kByColumn>,
                 tiles * DivideUp(others.rows, pull.others_in_range), kPullThreads, pull);
  }

  Device& device_;
  Matrix candidates_;
};

}  // namespace

std::unique_ptr<Comparison> NewGpuL1Comparison(Device& device, const Matrix& candidates, int half) {
  if (candidates.cols > half) return std::make_unique<L1Distances<true>>(device, candidates);
  return std::make_unique<L1Distances<false>>(device, candidates);
}

}  // namespace hone::kge
