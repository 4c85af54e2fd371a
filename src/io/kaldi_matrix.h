#pragma once

// Kaldi's vectors and matrices.

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "io/kaldi_stream.h"

namespace hone {

struct DenseMatrix {
  int rows = 0;
  int cols = 0;
  // Row by row.
  std::vector<float> values = {};

  std::span<float> Row(int row) { return {values.data() + int64_t{row} * cols, size_t(cols)}; }
  std::span<const float> Row(int row) const {
    return {values.data() + int64_t{row} * cols, size_t(cols)};
  }
  bool operator==(const DenseMatrix&) const = default;
};

struct CompressedMatrix {
  // CM, CM2 and CM3.
  enum class Form { kColumnKnots, kTwoBytes, kOneByte };

  Form form = Form::kColumnKnots;
  float min = 0;
  float range = 0;
  int rows = 0;
  int cols = 0;
  // As in the file, after the header.
  std::vector<uint8_t> bytes = {};

  // The length that `bytes` must have.
  uint64_t ByteCount() const;
  bool operator==(const CompressedMatrix&) const = default;
};

struct SparseMatrix {
  struct Entry {
    int32_t col;
    float value;
    bool operator==(const Entry&) const = default;
  };

  int rows = 0;
  int cols = 0;
  // Row r has the entries from row_begin[r] to row_begin[r + 1].
  std::vector<int32_t> row_begin = {0};
  std::vector<Entry> entries = {};

  std::span<const Entry> Row(int row) const {
    return {entries.data() + row_begin[row], entries.data() + row_begin[row + 1]};
  }
  void AddRow(std::span<const Entry> row) {
    entries.insert(entries.end(), row.begin(), row.end());
    row_begin.push_back(static_cast<int32_t>(entries.size()));
    ++rows;
  }
  bool operator==(const SparseMatrix&) const = default;
};

// A matrix in the form in which it was stored, so that a copy loses nothing.
using AnyMatrix = std::variant<DenseMatrix, CompressedMatrix, SparseMatrix>;

int RowsOf(const AnyMatrix& matrix);
int ColsOf(const AnyMatrix& matrix);
DenseMatrix ToDense(const AnyMatrix& matrix);
// Writes row r at out + r * row_stride.
void CopyRows(const AnyMatrix& matrix, float* out, int64_t row_stride);

// The values must be finite, and there must be some.
CompressedMatrix Compress(const DenseMatrix& matrix, CompressedMatrix::Form form);
// In the form that Kaldi would choose.
CompressedMatrix Compress(const DenseMatrix& matrix);
void Decompress(const CompressedMatrix& matrix, float* out, int64_t row_stride);

std::vector<float> ReadVector(KaldiReader& reader);
AnyMatrix ReadAnyMatrix(KaldiReader& reader);
// Dense or compressed.
DenseMatrix ReadMatrix(KaldiReader& reader);

void WriteVector(KaldiWriter& writer, std::span<const float> values);
void WriteMatrix(KaldiWriter& writer, const DenseMatrix& matrix);
void WriteAnyMatrix(KaldiWriter& writer, const AnyMatrix& matrix);

}  // namespace hone
