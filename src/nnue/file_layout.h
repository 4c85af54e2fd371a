#pragma once

// Where everything lies in an engine's net file. Writing, reading and the printed layout all
// follow this one description.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone::nnue {

enum class ElementType { kInt8, kInt16, kInt32, kFloat32 };

std::string_view NameOf(ElementType type);

// Calls `body` with a zero of the C++ type that stands for `type`.
template <class Body>
auto WithElementType(ElementType type, const Body& body) {
  if (type == ElementType::kInt8) return body(int8_t{});
  if (type == ElementType::kInt16) return body(int16_t{});
  if (type == ElementType::kInt32) return body(int32_t{});
  return body(float{});
}

// A matrix in the file, which holds all or part of one tensor of the model.
struct FileArray {
  std::string tensor;
  // A tensor that is repeated to the size of the first and added to it, or "".
  std::string addend = {};
  ElementType type = ElementType::kFloat32;
  // The number in the file that stands for 1.
  double scale = 1;
  // Row r, column c is element row_starts[r] + c * column_step of the tensor.
  std::vector<int64_t> row_starts = {0};
  int64_t columns = 0;
  int64_t column_step = 1;
  // Zeros after each row.
  int64_t padding = 0;
  // Stored as LEB128, without padding. Offsets and sizes are those before compression.
  bool compressed = false;
  uint64_t offset = 0;

  int64_t rows() const { return std::ssize(row_starts); }
  uint64_t OffsetOf(int64_t row, int64_t column = 0) const;
  uint64_t end() const { return OffsetOf(rows()); }
};

// `count` row starts: first, first + step, and so on.
std::vector<int64_t> EvenlySpaced(int64_t count, int64_t step, int64_t first = 0);

// Bytes that do not depend on the weights, such as a hash.
struct FileMarker {
  std::string name;
  std::string bytes;
  uint64_t offset = 0;
};

struct FileLayout {
  std::vector<FileArray> arrays;
  std::vector<FileMarker> markers;
  uint64_t size = 0;

  // These append, and fill in the offset.
  void AddArray(FileArray array);
  void AddMarker(std::string name, std::string bytes);

  // The name of the array or marker that holds this byte.
  std::string NameAt(uint64_t offset) const;
};

}  // namespace hone::nnue
