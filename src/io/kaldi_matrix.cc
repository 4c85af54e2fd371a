#include "io/kaldi_matrix.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/parse_number.h"

namespace hone {
namespace {

// In the order of CompressedMatrix::Form.
constexpr std::array<std::string_view, 3> kCompressedTokens = {"CM", "CM2", "CM3"};

struct CompressedHeader {
  float min;
  float range;
  int32_t rows;
  int32_t cols;
};

std::vector<float> ReadValues(KaldiReader& reader, uint64_t count, bool doubles) {
  const char* const what = "the rest of the values";
  if (!doubles) return reader.BareArray<float>(count, what);
  const std::vector<double> values = reader.BareArray<double>(count, what);
  return {values.begin(), values.end()};
}

DenseMatrix ReadBinaryDense(KaldiReader& reader, bool doubles) {
  const int rows = reader.Count();
  const int cols = reader.Count();
  if (rows == 0 || cols == 0) return {};
  return {rows, cols, ReadValues(reader, uint64_t(rows) * cols, doubles)};
}

AnyMatrix ReadCompressed(KaldiReader& reader, CompressedMatrix::Form form) {
  const auto [min, range, rows, cols] = reader.Bare<CompressedHeader>("a compressed matrix");
  if (rows == 0 && cols == 0) {
    // Kaldi writes an empty one with four more zeros, which no key or token can begin with.
    if (reader.input().Peek().starts_with('\0')) reader.Bare<int32_t>("an empty matrix");
    return DenseMatrix();
  }
  if (rows <= 0 || cols <= 0) {
    reader.Fail(fmt::format("expected the size of a matrix, found {} by {}", rows, cols));
  }
  CompressedMatrix matrix = {form, min, range, rows, cols};
  matrix.bytes = reader.BareArray<uint8_t>(matrix.ByteCount(), "the rest of a compressed matrix");
  return matrix;
}

DenseMatrix ReadTextDense(KaldiReader& reader) {
  if (!reader.AcceptText('[')) reader.FailExpecting("a matrix");
  DenseMatrix matrix;
  for (char next = 0; next != ']';) {
    int cols = 0;
    for (; next = reader.PeekText(true), next != '\n' && next != ';' && next != ']'; ++cols) {
      matrix.values.push_back(reader.Real());
    }
    if (reader.input().AtEnd()) reader.FailExpecting("the rest of a matrix");
    if (cols > 0 && matrix.rows++ == 0) matrix.cols = cols;
    if (cols > 0 && cols != matrix.cols) {
      reader.Fail(fmt::format("expected a row of {} values, found {}", matrix.cols, cols));
    }
    reader.input().Skip(1);
  }
  return matrix;
}

// Text such as `rows=8`.
int ReadNamedCount(KaldiReader& reader, std::string_view name) {
  const std::string token = reader.PeekToken();
  const int count =
      token.starts_with(name) ? ParseNumber<int>(token.substr(name.size())).value_or(-1) : -1;
  if (count < 0) reader.FailExpecting(fmt::format("{}N", name));
  reader.Expect(token);
  return count;
}

// Appends to `entries`.
void ReadWeightedIds(KaldiReader& reader, std::vector<SparseMatrix::Entry>& entries) {
  const bool binary = reader.binary();
  if (!binary && !reader.AcceptText('[')) reader.FailExpecting("[");
  for (int left = binary ? reader.Count() : 0; binary ? left-- > 0 : !reader.AcceptText(']');) {
    entries.push_back({reader.Count(), static_cast<float>(reader.Real())});
  }
}

void ReadSparseRow(KaldiReader& reader, SparseMatrix& matrix) {
  const bool binary = reader.binary();
  if (binary) reader.Expect("SV");
  const int cols = binary ? reader.Count() : ReadNamedCount(reader, "dim=");
  if (matrix.rows++ == 0) matrix.cols = cols;
  if (cols != matrix.cols) {
    reader.Fail(fmt::format("expected a row of {} columns, found {}", matrix.cols, cols));
  }
  ReadWeightedIds(reader, matrix.entries);
  for (const auto [col, value] : std::span(matrix.entries).subspan(matrix.row_begin.back())) {
    if (col >= cols) reader.Fail(fmt::format("expected a column below {}, found {}", cols, col));
  }
  matrix.row_begin.push_back(matrix.entries.size());
}

SparseMatrix ReadSparse(KaldiReader& reader, int rows) {
  constexpr int kMostReserved = 1 << 16;
  SparseMatrix matrix;
  matrix.row_begin.reserve(std::min(rows, kMostReserved) + 1);
  matrix.entries.reserve(std::min(rows, kMostReserved));
  while (matrix.rows < rows) ReadSparseRow(reader, matrix);
  return matrix;
}

void WriteWeightedIds(KaldiWriter& writer, std::span<const SparseMatrix::Entry> entries) {
  writer.binary() ? writer.Int(entries.size()) : writer.Token("[");
  for (const auto [id, weight] : entries) {
    writer.Int(id);
    writer.Float(weight);
  }
  if (!writer.binary()) writer.Token("]");
}

void WriteSparse(KaldiWriter& writer, const SparseMatrix& matrix) {
  const bool binary = writer.binary();
  writer.output().Write(binary ? "SM " : "rows=");
  writer.Int(matrix.rows);
  for (int row = 0; row < matrix.rows; ++row) {
    writer.output().Write(binary ? "SV " : "dim=");
    writer.Int(matrix.cols);
    WriteWeightedIds(writer, matrix.Row(row));
  }
  writer.EndLine();
}

}  // namespace

int RowsOf(const AnyMatrix& matrix) {
  return std::visit([](const auto& form) { return form.rows; }, matrix);
}

int ColsOf(const AnyMatrix& matrix) {
  return std::visit([](const auto& form) { return form.cols; }, matrix);
}

void CopyRows(const AnyMatrix& matrix, float* out, int64_t row_stride) {
  if (const auto* compressed = std::get_if<CompressedMatrix>(&matrix)) {
    Decompress(*compressed, out, row_stride);
  } else if (const auto* dense = std::get_if<DenseMatrix>(&matrix)) {
    for (int row = 0; row < dense->rows; ++row, out += row_stride) {
      std::ranges::copy(dense->Row(row), out);
    }
  } else {
    const auto& sparse = std::get<SparseMatrix>(matrix);
    for (int row = 0; row < sparse.rows; ++row, out += row_stride) {
      std::fill_n(out, sparse.cols, 0.0f);
      for (const auto [col, value] : sparse.Row(row)) out[col] += value;
    }
  }
}

DenseMatrix ToDense(const AnyMatrix& matrix) {
  DenseMatrix dense = {RowsOf(matrix), ColsOf(matrix)};
  dense.values.resize(int64_t{dense.rows} * dense.cols);
  CopyRows(matrix, dense.values.data(), dense.cols);
  return dense;
}

std::vector<float> ReadVector(KaldiReader& reader) {
  if (reader.binary()) {
    const bool doubles = reader.Accept("DV");
    if (!doubles && !reader.Accept("FV")) reader.FailExpecting("a vector");
    return ReadValues(reader, reader.Count(), doubles);
  }
  if (reader.PeekText() != '[') reader.FailExpecting("a vector");
  DenseMatrix matrix = ReadTextDense(reader);
  if (matrix.rows > 1) reader.Fail(fmt::format("expected a vector, found {} rows", matrix.rows));
  return std::move(matrix.values);
}

AnyMatrix ReadAnyMatrix(KaldiReader& reader) {
  if (!reader.binary()) {
    if (reader.PeekText() == 'r') return ReadSparse(reader, ReadNamedCount(reader, "rows="));
    return ReadTextDense(reader);
  }
  for (size_t form = 0; form < kCompressedTokens.size(); ++form) {
    if (reader.Accept(kCompressedTokens[form])) {
      return ReadCompressed(reader, static_cast<CompressedMatrix::Form>(form));
    }
  }
  if (reader.Accept("SM")) return ReadSparse(reader, reader.Count());
  const bool doubles = reader.Accept("DM");
  if (!doubles && !reader.Accept("FM")) reader.FailExpecting("a matrix");
  return ReadBinaryDense(reader, doubles);
}

DenseMatrix ReadMatrix(KaldiReader& reader) {
  AnyMatrix matrix = ReadAnyMatrix(reader);
  if (auto* dense = std::get_if<DenseMatrix>(&matrix)) return std::move(*dense);
  if (std::holds_alternative<SparseMatrix>(matrix)) {
    reader.Fail("expected a dense matrix, found a sparse one");
  }
  return ToDense(matrix);
}

void WriteVector(KaldiWriter& writer, std::span<const float> values) {
  if (writer.binary()) {
    writer.Token("FV");
    writer.Int(values.size());
    return writer.BareArray(values);
  }
  writer.Token(" [");
  for (const float value : values) writer.Float(value);
  writer.output().Write("]\n");
}

void WriteMatrix(KaldiWriter& writer, const DenseMatrix& matrix) {
  const bool empty = matrix.values.empty();
  if (writer.binary()) {
    writer.Token("FM");
    writer.Int(empty ? 0 : matrix.rows);
    writer.Int(empty ? 0 : matrix.cols);
    return writer.BareArray<float>(matrix.values);
  }
  if (empty) return WriteVector(writer, {});
  writer.output().Write(" [");
  for (int row = 0; row < matrix.rows; ++row) {
    writer.output().Write("\n  ");
    for (const float value : matrix.Row(row)) writer.Float(value);
  }
  writer.output().Write("]\n");
}

void WriteAnyMatrix(KaldiWriter& writer, const AnyMatrix& matrix) {
  if (const auto* dense = std::get_if<DenseMatrix>(&matrix)) return WriteMatrix(writer, *dense);
  if (const auto* sparse = std::get_if<SparseMatrix>(&matrix)) return WriteSparse(writer, *sparse);
  if (!writer.binary()) return WriteMatrix(writer, ToDense(matrix));
  const auto& [form, min, range, rows, cols, bytes] = std::get<CompressedMatrix>(matrix);
  writer.Token(kCompressedTokens[static_cast<int>(form)]);
  writer.Bare(CompressedHeader{min, range, rows, cols});
  writer.BareArray<uint8_t>(bytes);
}

}  // namespace hone
