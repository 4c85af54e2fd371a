#pragma once

// Products on tensor cores. Each thread of a warp holds half a row of the result and what it needs
// of the factors, so a call that only some threads make, or make differently, gives wrong numbers.

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <type_traits>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <class Use, int kRows, int kCols, int kInner, class T, class Order = void>
struct fragment {
  static_assert(kRows == 16 && kCols == 16 && kInner == 16);
  static_assert(std::is_same_v<T, std::conditional_t<std::is_void_v<Order>, float, __half>>);
  static constexpr int kOwnRows = std::is_same_v<Use, matrix_b> ? 16 : 1;
  static constexpr int kOwnCols = std::is_same_v<Use, matrix_a> ? 16 : 8;

  static int first_row() { return kOwnRows == 16 ? 0 : threadIdx.x % 16; }
  static int first_col() { return kOwnCols == 16 ? 0 : threadIdx.x / 16 % 2 * 8; }

  float own[kOwnRows][kOwnCols];
};

template <class Use, class Order>
using Factor = fragment<Use, 16, 16, 16, __half, Order>;
using Sums = fragment<accumulator, 16, 16, 16, float>;

template <class T>
void CheckAlignment(const T* memory, unsigned stride) {
  if (reinterpret_cast<uintptr_t>(memory) % 32 == 0 && stride * sizeof(T) % 16 == 0) return;
  std::fputs("a fragment must start at a multiple of 32 bytes, and its rows at 16\n", stderr);
  std::abort();
}

inline void fill_fragment(Sums& sums, float value) {
  for (float& sum : sums.own[0]) sum = value;
}

template <class Use, class Order>
[[gnu::noinline]] void load_matrix_sync(Factor<Use, Order>& factor, const __half* from,
                                        unsigned stride) {
  CheckAlignment(from, stride);
  const size_t down = std::is_same_v<Order, row_major> ? stride : 1;
  const size_t across = std::is_same_v<Order, row_major> ? 1 : stride;
  from += factor.first_row() * down + factor.first_col() * across;
  for (int row = 0; row < factor.kOwnRows; ++row) {
    for (int col = 0; col < factor.kOwnCols; ++col) {
      factor.own[row][col] = __half2float(from[row * down + col * across]);
    }
  }
}

template <class LeftOrder, class RightOrder>
void mma_sync(Sums& result, const Factor<matrix_a, LeftOrder>& left,
              const Factor<matrix_b, RightOrder>& right, Sums sums) {
  for (int inner = 0; inner < right.kOwnRows; ++inner) {
    for (int col = 0; col < Sums::kOwnCols; ++col) {
      sums.own[0][col] += left.own[0][inner] * right.own[inner][col];
    }
  }
  result = sums;
}

inline void store_matrix_sync(float* to, const Sums& sums, unsigned stride, layout_t /*order*/) {
  CheckAlignment(to, stride);
  to += Sums::first_row() * stride + Sums::first_col();
  for (const float sum : sums.own[0]) *to++ = sum;
}

}  // namespace nvcuda::wmma

// NOLINTEND(readability-identifier-naming)
