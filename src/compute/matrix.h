#pragma once

#include <cstdint>

#include "base/host_device.h"

namespace hone {

// IEEE binary16, for storage only. Only GPUs use it.
struct Half {
  uint16_t bits;
};

enum class ElementType : uint8_t { kFloat, kHalf };

constexpr int SizeOf(ElementType type) { return type == ElementType::kHalf ? 2 : 4; }

// A row-major view of device memory.
struct Matrix {
  void* data = nullptr;
  int64_t rows = 0;
  int cols = 0;
  int64_t stride = 0;
  ElementType type = ElementType::kFloat;

  static Matrix Of(float* values, int64_t row_count, int col_count) {
    return {values, row_count, col_count, col_count};
  }

  Matrix Rows(int64_t first, int64_t count) const {
    return {static_cast<char*>(data) + first * stride * SizeOf(type), count, cols, stride, type};
  }
  Matrix Cols(int first, int count) const {
    return {static_cast<char*>(data) + int64_t{first} * SizeOf(type), rows, count, stride, type};
  }
  // The same contiguous elements in rows of another length.
  Matrix Reshaped(int col_count) const {
    return {data, rows * cols / col_count, col_count, col_count, type};
  }

  // Whether every row starts where a GPU can move 8 elements at once.
  bool aligned() const { return reinterpret_cast<uintptr_t>(data) % 16 == 0 && stride % 8 == 0; }

  HONE_INLINE explicit operator bool() const { return data != nullptr; }
  HONE_INLINE float* FloatRow(int64_t row) const {
    return static_cast<float*>(data) + row * stride;
  }
  HONE_INLINE Half* HalfRow(int64_t row) const { return static_cast<Half*>(data) + row * stride; }

  template <class Lane>
  HONE_INLINE Lane Load(int64_t row, int col) const {
    if constexpr (Lane::kHasHalf) {
      if (type == ElementType::kHalf) return Lane::Load(HalfRow(row) + col);
    }
    return Lane::Load(FloatRow(row) + col);
  }

  template <class Lane>
  HONE_INLINE void Store(int64_t row, int col, const Lane& value) const {
    if constexpr (Lane::kHasHalf) {
      if (type == ElementType::kHalf) return value.Store(HalfRow(row) + col);
    }
    value.Store(FloatRow(row) + col);
  }
};

// An operand of a product.
struct Factor {
  Factor(const Matrix& plain, bool is_transposed = false)
      : matrix(plain), transposed(is_transposed) {}
  int64_t rows() const { return transposed ? matrix.cols : matrix.rows; }
  int64_t cols() const { return transposed ? matrix.rows : matrix.cols; }

  Matrix matrix;
  bool transposed;
};

inline Factor Transposed(const Matrix& matrix) { return {matrix, true}; }

}  // namespace hone
