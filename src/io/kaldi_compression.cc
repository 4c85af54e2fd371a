// The arithmetic of compressed matrices. Two forms hold each value as a code for one of evenly
// spaced levels. The third holds four such two-byte codes for each column, its knots, and then,
// column by column, each value as a byte on the three straight lines between the knots.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "io/kaldi_matrix.h"

namespace hone {
namespace {

using Form = CompressedMatrix::Form;
using KnotCodes = std::array<uint16_t, 4>;
using Knots = std::array<float, 4>;

constexpr std::array<int, 4> kByteAtKnot = {0, 64, 192, 255};

template <class Code>
class Levels {
 public:
  explicit Levels(const CompressedMatrix& matrix)
      : min_(matrix.min), range_(matrix.range), step_(matrix.range * (1.0 / kTop)) {}

  float operator()(Code code) const { return min_ + step_ * code; }
  Code Encode(float value) const {
    return static_cast<Code>(std::clamp((value - min_) / range_, 0.0f, 1.0f) * kTop + 0.499);
  }

 private:
  static constexpr float kTop = std::numeric_limits<Code>::max();

  float min_;
  float range_;
  float step_;
};

class Column {
 public:
  Column(const CompressedMatrix& matrix, const KnotCodes& codes) {
    std::ranges::transform(codes, knots_.begin(), Levels<uint16_t>(matrix));
    for (int line = 0; line < 3; ++line) slopes_[line] = Rise(line) / Run(line);
  }

  float operator()(int byte) const {
    const auto on_line = [&](int line) {
      return slopes_[line] * std::min(std::max(byte - kByteAtKnot[line], 0), Run(line));
    };
    return knots_[0] + on_line(0) + on_line(1) + on_line(2);
  }

  uint8_t Encode(float value) const {
    const int line = (value >= knots_[1]) + (value >= knots_[2]);
    // Knots that are one level apart can round to the same float.
    const float part = Rise(line) > 0 ? (value - knots_[line]) / Rise(line) : 0;
    return kByteAtKnot[line] +
           static_cast<int>(std::round(std::clamp(part, 0.0f, 1.0f) * Run(line)));
  }

 private:
  static int Run(int line) { return kByteAtKnot[line + 1] - kByteAtKnot[line]; }
  float Rise(int line) const { return knots_[line + 1] - knots_[line]; }

  Knots knots_;
  std::array<float, 3> slopes_;
};

// Whole blocks, of which the last overlaps the one before, are what the compiler vectorises.
template <class Code, class Decoder>
void DecodeRun(const uint8_t* bytes, int count, Decoder decode, float* out, int64_t stride) {
  constexpr int kBlock = 16;
  Code codes[kBlock] = {};
  float values[kBlock];
  const auto decode_block = [&](int64_t first, int size) {
    std::memcpy(codes, bytes + first * sizeof(Code), size * sizeof(Code));
    for (int i = 0; i < kBlock; ++i) values[i] = decode(codes[i]);
#pragma GCC unroll 16
    for (int i = 0; i < size; ++i) out[(first + i) * stride] = values[i];
  };
  if (count < kBlock) return decode_block(0, count);
  for (int64_t first = 0; first < count; first += kBlock) {
    decode_block(std::min<int64_t>(first, count - kBlock), kBlock);
  }
}

template <class Code>
void DecodeLevels(const CompressedMatrix& matrix, float* out, int64_t row_stride) {
  const Levels<Code> levels(matrix);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    DecodeRun<Code>(&matrix.bytes[row * matrix.cols * sizeof(Code)], matrix.cols, levels,
                    out + row * row_stride, 1);
  }
}

template <class Code>
void EncodeLevels(const DenseMatrix& dense, CompressedMatrix& matrix) {
  const Levels<Code> levels(matrix);
  for (size_t i = 0; i < dense.values.size(); ++i) {
    const Code code = levels.Encode(dense.values[i]);
    std::memcpy(&matrix.bytes[i * sizeof code], &code, sizeof code);
  }
}

size_t ColumnBegin(const CompressedMatrix& matrix, int col) {
  return matrix.cols * sizeof(KnotCodes) + size_t(col) * matrix.rows;
}

void DecodeColumns(const CompressedMatrix& matrix, float* out, int64_t row_stride) {
  for (int col = 0; col < matrix.cols; ++col) {
    KnotCodes codes;
    std::memcpy(&codes, &matrix.bytes[col * sizeof codes], sizeof codes);
    DecodeRun<uint8_t>(&matrix.bytes[ColumnBegin(matrix, col)], matrix.rows, Column(matrix, codes),
                       out + col, row_stride);
  }
}

// The extremes and the quartiles, made to rise strictly.
KnotCodes ChooseKnots(std::vector<float> values, const Levels<uint16_t>& levels) {
  const int size = values.size();
  const auto ranks =
      size > 4 ? std::array{0, size / 4, 3 * (size / 4), size - 1} : std::array{0, 1, 2, 3};
  KnotCodes codes;
  for (int knot = 0; knot < 4; ++knot) {
    int code = knot > 0 ? codes[knot - 1] + 1 : 0;
    if (ranks[knot] < size) {
      const auto unordered = values.begin() + (knot > 0 ? ranks[knot - 1] + 1 : 0);
      std::nth_element(unordered, values.begin() + ranks[knot], values.end());
      code = std::max<int>(code, levels.Encode(values[ranks[knot]]));
    }
    codes[knot] = std::min(code, UINT16_MAX - 3 + knot);
  }
  return codes;
}

void EncodeColumns(const DenseMatrix& dense, CompressedMatrix& matrix) {
  std::vector<float> values(dense.rows);
  for (int col = 0; col < dense.cols; ++col) {
    for (int row = 0; row < dense.rows; ++row) values[row] = dense.Row(row)[col];
    const KnotCodes codes = ChooseKnots(values, Levels<uint16_t>(matrix));
    std::memcpy(&matrix.bytes[col * sizeof codes], &codes, sizeof codes);
    const Column column(matrix, codes);
    std::ranges::transform(values, &matrix.bytes[ColumnBegin(matrix, col)],
                           [&](float value) { return column.Encode(value); });
  }
}

}  // namespace

uint64_t CompressedMatrix::ByteCount() const {
  if (form == Form::kColumnKnots) return ColumnBegin(*this, cols);
  return uint64_t(rows) * cols * (form == Form::kTwoBytes ? 2 : 1);
}

void Decompress(const CompressedMatrix& matrix, float* out, int64_t row_stride) {
  if (matrix.form == Form::kColumnKnots) return DecodeColumns(matrix, out, row_stride);
  if (matrix.form == Form::kTwoBytes) return DecodeLevels<uint16_t>(matrix, out, row_stride);
  DecodeLevels<uint8_t>(matrix, out, row_stride);
}

CompressedMatrix Compress(const DenseMatrix& matrix, Form form) {
  if (matrix.values.empty()) Fail("cannot compress an empty matrix");
  auto [min, max] = std::ranges::minmax(matrix.values);
  if (max == min) max = min + (1.0 + std::abs(min));
  if (!std::isfinite(max - min) ||
      std::ranges::any_of(matrix.values, [](float value) { return std::isnan(value); })) {
    Fail("cannot compress a matrix whose values or range are not finite");
  }
  CompressedMatrix compressed = {form, min, max - min, matrix.rows, matrix.cols};
  compressed.bytes.resize(compressed.ByteCount());
  if (form == Form::kColumnKnots) EncodeColumns(matrix, compressed);
  if (form == Form::kTwoBytes) EncodeLevels<uint16_t>(matrix, compressed);
  if (form == Form::kOneByte) EncodeLevels<uint8_t>(matrix, compressed);
  return compressed;
}

CompressedMatrix Compress(const DenseMatrix& matrix) {
  // Up to here a column's knots take as much room as its second bytes would.
  return Compress(matrix,
                  matrix.rows > int{sizeof(KnotCodes)} ? Form::kColumnKnots : Form::kTwoBytes);
}

}  // namespace hone
