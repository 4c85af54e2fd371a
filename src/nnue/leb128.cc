#include "nnue/leb128.h"

#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/text.h"

namespace hone::nnue {
namespace {

constexpr std::string_view kSignature = "COMPRESSED_LEB128";
constexpr int kBits = 7;
constexpr int kMore = 1 << kBits;
constexpr int kSign = kMore / 2;
constexpr int kMostBytes = 5;

// A number that does not fit any type if the bytes end first, or go on for too long.
int64_t Decode(const char*& next, const char* end) {
  int64_t value = 0;
  for (int shift = 0; shift < kMostBytes * kBits && next != end; shift += kBits) {
    const int byte = static_cast<uint8_t>(*next++);
    if (byte < kMore) return value + ((byte ^ kSign) - kSign) * (int64_t{1} << shift);
    value += int64_t{byte - kMore} << shift;
  }
  return std::numeric_limits<int64_t>::max();
}

std::string ReadBlock(const FileArray& array, const File& file, uint64_t& offset) {
  uint32_t length = 0;
  std::string header(kSignature.size() + sizeof length, '\0');
  RequireBytes(file, offset + header.size(), "more of " + array.tensor);
  file.ReadAt(offset, header.data(), header.size());
  if (!header.starts_with(kSignature)) {
    Fail("{}, offset {}: expected {} before {}, found {}", file.name(), offset, kSignature,
         array.tensor, Excerpt(header.substr(0, kSignature.size())));
  }
  std::memcpy(&length, &header[kSignature.size()], sizeof length);
  const int64_t count = array.rows() * array.columns;
  if (length < count || length > kMostBytes * count) {
    Fail("{}, offset {}: expected {} to {} bytes of {}, found a length of {}", file.name(),
         offset + kSignature.size(), count, kMostBytes * count, array.tensor, length);
  }
  offset += header.size();
  RequireBytes(file, offset + length, "more of " + array.tensor);
  std::string block(length, '\0');
  file.ReadAt(offset, block.data(), length);
  return block;
}

}  // namespace

void AppendCompressed(const FileArray& array, std::string_view net, std::string& file) {
  uint32_t length = 0;
  file.append(kSignature).append(sizeof length, '\0');
  const size_t start = file.size();
  ForEachStored(array, net, [&](int64_t /*element*/, int64_t value) {
    for (; value < -kSign || value >= kSign; value >>= kBits) {
      file += static_cast<char>(value | kMore);
    }
    file += static_cast<char>(value & (kMore - 1));
  });
  length = file.size() - start;
  std::memcpy(&file[start - sizeof length], &length, sizeof length);
}

uint64_t ReadCompressed(const FileArray& array, const File& file, uint64_t offset,
                        std::string& net) {
  const std::string block = ReadBlock(array, file, offset);
  const char* next = block.data();
  const char* const end = next + block.size();
  net.resize(array.end());
  WithElementType(array.type, [&]<class Stored>(Stored stored) {
    for (char* to = &net[array.offset]; to != net.data() + net.size(); to += sizeof stored) {
      const uint64_t place = offset + (next - block.data());
      const int64_t value = Decode(next, end);
      stored = static_cast<Stored>(value);
      if (stored != value) {
        Fail("{}, offset {}: expected an {} of {}, found {}", file.name(), place,
             NameOf(array.type), array.tensor,
             next == end ? "the end of its block" : "a larger number");
      }
      std::memcpy(to, &stored, sizeof stored);
    }
  });
  if (next != end) {
    Fail("{}, offset {}: expected the end of {}, found {} more bytes", file.name(),
         offset + (next - block.data()), array.tensor, end - next);
  }
  return offset + block.size();
}

void RequireBytes(const File& file, uint64_t end, std::string_view what) {
  if (*file.Size() >= end) return;
  Fail("{}, offset {}: expected {}, found the end of the file", file.name(), *file.Size(), what);
}

}  // namespace hone::nnue
