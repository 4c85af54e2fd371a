#pragma once

// A block takes one head of one comment, 32 queries and 64 keys at a time, in under 48 KiB of
// shared memory. A head that is wider than a tile is cut into sections: a block sums the scores
// over all of them, and writes one. No two blocks write the same place, so nothing is atomic.

#include <cfloat>

#include "commentary/attention.h"
#include "commentary/cuda/tiles.cuh"

namespace hone::commentary {

inline constexpr int kQueries = kStripRows;
inline constexpr int kKeys = kSumCols;

using Eight = cuda::Pack<8>;
using ScoreStrip = Strip<kKeys>;

template <class T>
struct Shared {
  Tile<T, kQueries> queries;
  Tile<T, kQueries> output_gradients;
  Tile<T, kKeys> keys;
  Tile<T, kKeys> values;
  // Two results with a row for each query, or one with a row for each key.
  alignas(32) float sums[kKeys * kSumStride];
  // A number from each strip.
  float exchange[kQueries][kStripsPerRow];

  __device__ float* second_sums() { return sums + kQueries * kSumStride; }
};

// Some queries or keys of a head.
struct Range {
  int first;
  int count;
};

__device__ __forceinline__ Range RangeFrom(int first, int end, int most) {
  return {first, end - first < most ? end - first : most};
}

template <class T>
HONE_INLINE int SectionsOf(const Attention& attention) {
  return (attention.queries.cols / attention.heads + kTileCols<T> - 1) / kTileCols<T>;
}

// What the two passes have in common.
template <class T>
struct Block {
  using HeadStrip = Strip<kTileCols<T>>;

  __device__ __forceinline__ Block(const Attention& of, Shared<T>& room)
      : attention(of),
        shared(room),
        sections(SectionsOf<T>(of)),
        own_section(blockIdx.x % sections),
        head_index(blockIdx.x / sections % of.heads),
        head(of, of.slice.comments[blockIdx.x / sections / of.heads], head_index) {}

  __device__ __forceinline__ int ColsOf(int section) const {
    return RangeFrom(section * kTileCols<T>, head.size, kTileCols<T>).count;
  }
  // The block's own comes last, so that its tiles remain.
  __device__ __forceinline__ int SectionInTurn(int turn) const {
    const int section = own_section + 1 + turn;
    return section < sections ? section : section - sections;
  }

  __device__ __forceinline__ Window<T> WindowOf(const Matrix& matrix, int64_t first_row, int rows,
                                                int section) const {
    T* row = static_cast<T*>(matrix.data) + first_row * matrix.stride;
    return {row + head.first_col + section * kTileCols<T>, matrix.stride, rows, ColsOf(section),
            head.size % Eight::kSize == 0};
  }
  __device__ __forceinline__ Window<T> ByQuery(const Matrix& matrix, Range queries,
                                               int section) const {
    return WindowOf(matrix, head.first_row + queries.first, queries.count, section);
  }
  __device__ __forceinline__ Window<T> ByKey(const Matrix& matrix, Range keys, int section) const {
    return WindowOf(matrix, head.first_key + keys.first, keys.count, section);
  }

  // These three are about the query of this thread's strip.
  __device__ __forceinline__ int64_t SumIndex(Range queries) const {
    return int64_t{head.first_row + queries.first + StripRow()} * attention.heads + head_index;
  }
  // How many keys it sees from `first_key` on.
  __device__ __forceinline__ int Seen(Range queries, int first_key) const {
    return StripRow() < queries.count ? head.KeysSeenBy(queries.first + StripRow()) - first_key : 0;
  }
  __device__ __forceinline__ Eight Kept(Range queries, int first_key) const {
    return Eight::Fill([&](int i) {
      const uint32_t counter = head.Counter(queries.first + StripRow(), first_key + i);
      return attention.dropout.Factor<Eight::Single>(counter)[0];
    });
  }

  __device__ __forceinline__ Eight Masked(const Eight& products, int seen) const {
    return Select(Eight::Iota() < static_cast<float>(seen), products * attention.scale,
                  Eight(-FLT_MAX));
  }

  const Attention& attention;
  Shared<T>& shared;
  int sections;
  int own_section;
  int head_index;
  AttentionHead head;
};

}  // namespace hone::commentary
