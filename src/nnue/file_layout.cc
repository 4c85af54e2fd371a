#include "nnue/file_layout.h"

#include <array>
#include <bit>

namespace hone::nnue {

static_assert(std::endian::native == std::endian::little, "arrays are copied as they lie");

std::string_view NameOf(ElementType type) {
  constexpr std::array kNames = {"int8", "int16", "int32", "float32"};
  return kNames.at(static_cast<size_t>(type));
}

uint64_t FileArray::OffsetOf(int64_t row, int64_t column) const {
  const size_t element_bytes = WithElementType(type, [](auto zero) { return sizeof zero; });
  return offset + (row * (columns + padding) + column) * element_bytes;
}

std::vector<int64_t> EvenlySpaced(int64_t count, int64_t step, int64_t first) {
  std::vector<int64_t> starts(count);
  for (int64_t i = 0; i < count; ++i) starts[i] = first + i * step;
  return starts;
}

void FileLayout::AddArray(FileArray array) {
  array.offset = size;
  size = array.end();
  arrays.push_back(std::move(array));
}

void FileLayout::AddMarker(std::string name, std::string bytes) {
  markers.push_back({std::move(name), std::move(bytes), size});
  size += markers.back().bytes.size();
}

std::string FileLayout::NameAt(uint64_t offset) const {
  for (const FileArray& array : arrays) {
    if (offset >= array.offset && offset < array.end()) return array.tensor;
  }
  for (const FileMarker& marker : markers) {
    if (offset < marker.offset + marker.bytes.size()) return marker.name;
  }
  return "the end of the file";
}

}  // namespace hone::nnue
