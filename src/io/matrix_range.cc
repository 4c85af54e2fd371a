#include "io/matrix_range.h"

#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone {
namespace {

// Times rounded to hundredths of a second, and windows cut at the ends, put a segment this far out.
constexpr int kMostRowsBeyond = 3;

struct Span {
  int first;
  int last;
};

std::optional<Span> ParseSpan(std::string_view text, int size, int most_beyond) {
  if (Trim(text) == ":") return Span{0, size - 1};
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const int first = ParseNumber<int>(Trim(text.substr(0, colon))).value_or(-1);
  const int last = ParseNumber<int>(Trim(text.substr(colon + 1))).value_or(-1);
  if (first < 0 || first > last || first >= size || last - most_beyond >= size) return std::nullopt;
  return Span{first, last};
}

}  // namespace

DenseMatrix CutRange(const DenseMatrix& matrix, std::string_view range, std::string_view key) {
  const std::string_view inside = range.substr(1, range.size() - 2);
  const size_t comma = inside.find(',');
  auto rows = ParseSpan(inside.substr(0, comma), matrix.rows, kMostRowsBeyond);
  const auto cols =
      ParseSpan(comma < inside.size() ? inside.substr(comma + 1) : ":", matrix.cols, 0);
  if (!rows || !cols) {
    Fail("expected a range within [0:{},0:{}], found {}", matrix.rows - 1, matrix.cols - 1,
         Excerpt(range));
  }
  if (rows->last >= matrix.rows) {
    rows->last = matrix.rows - 1;
    Warn("key {}: the range {} is cut short at the last row, {}", key, range, rows->last);
  }
  DenseMatrix part = {rows->last - rows->first + 1, cols->last - cols->first + 1};
  part.values.reserve(int64_t{part.rows} * part.cols);
  for (int row = rows->first; row <= rows->last; ++row) {
    const std::span<const float> values = matrix.Row(row).subspan(cols->first, part.cols);
    part.values.insert(part.values.end(), values.begin(), values.end());
  }
  return part;
}

}  // namespace hone
