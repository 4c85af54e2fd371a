#include "nnue/leb128.h"

#include <immintrin.h>

#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/huge_pages.h"
#include "base/text.h"

namespace hone::nnue {
namespace {

constexpr std::string_view kSignature = "COMPRESSED_LEB128";
constexpr int kBits = 7;
constexpr int kMore = 1 << kBits;
constexpr int kSign = kMore / 2;
constexpr int kMostBytes = 5;

// Most weights take one byte or two, and which cannot be predicted.
char* Encode(int32_t value, char* next) {
  for (; value < -kSign * kMore || value >= kSign * kMore; value >>= kBits)
    *next++ = static_cast<char>(value | kMore);
  const int has_second = static_cast<int>(static_cast<unsigned>(value + kSign) >= kMore);
  next[0] = static_cast<char>((value & (kMore - 1)) | has_second << kBits);
  next[1] = static_cast<char>(value >> kBits & (kMore - 1));
  return next + 1 + has_second;
}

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

// Stops near the end of either range, or before a bad number. The ends of 32 bytes' numbers are
// found at once, so that no number waits for the length of the one before.
template <class Stored>
void DecodeMany(const char*& next, const char* end, char*& output, const char* full) {
  constexpr ptrdiff_t kWindow = sizeof(__m256i);
  const char* from = next;
  char* to = output;
  for (uint32_t ends = 0; ends == 0 && end - from >= 2 * kWindow &&
                          full - to >= kWindow * ptrdiff_t{sizeof(Stored)};) {
    const char* const window = from;
    ends = ~_mm256_movemask_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(window)));
    if (ends == 0) break;
    for (; ends != 0; ends &= ends - 1, to += sizeof(Stored)) {
      const char* const after = window + std::countr_zero(ends) + 1;
      if (after - from > kMostBytes) break;
      uint64_t word = 0;
      std::memcpy(&word, from, sizeof word);
      const ptrdiff_t unused = 64 - kBits * (after - from);
      const int64_t value = static_cast<int64_t>(_pext_u64(word, 0x7F7F7F7F7F) << unused) >> unused;
      const auto stored = static_cast<Stored>(value);
      if (stored != value) break;
      std::memcpy(to, &stored, sizeof stored);
      from = after;
    }
  }
  next = from;
  output = to;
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
  std::string block;
  ReserveHugePages(block, length);
  block.resize(length);
  file.ReadAt(offset, block.data(), length);
  return block;
}

}  // namespace

void AppendCompressed(const FileArray& array, std::string_view net, std::string& file) {
  uint32_t length = 0;
  file.append(kSignature).append(sizeof length, '\0');
  const size_t start = file.size();
  WithElementType(array.type, [&]<class Stored>(Stored stored) {
    std::array<char, 4096> piece;
    const char* const end = net.data() + array.end();
    for (const char* from = &net[array.offset]; from != end;) {
      char* next = piece.data();
      for (; from != end && next < piece.end() - kMostBytes; from += sizeof stored) {
        std::memcpy(&stored, from, sizeof stored);
        next = Encode(static_cast<int32_t>(stored), next);
      }
      file.append(piece.data(), next);
    }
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
    char* to = &net[array.offset];
    const char* const full = net.data() + net.size();
    DecodeMany<Stored>(next, end, to, full);
    for (; to != full; to += sizeof stored) {
      const char* const number = next;
      const int64_t value = Decode(next, end);
      stored = static_cast<Stored>(value);
      if (stored != value) {
        Fail("{}, offset {}: expected an {} of {}, found {}", file.name(),
             offset + (number - block.data()), NameOf(array.type), array.tensor,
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
