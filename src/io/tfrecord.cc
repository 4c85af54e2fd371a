#include "io/tfrecord.h"

#include <immintrin.h>

#include <bit>

#include "base/error.h"
#include "io/input.h"

namespace hone {
namespace {

template <class Number>
std::string_view BytesOf(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

uint32_t MaskedCrc(std::string_view bytes) {
  uint32_t crc = UINT32_MAX;
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    crc = _mm_crc32_u64(crc, word);
  }
  for (const char byte : bytes) crc = _mm_crc32_u8(crc, byte);
  return std::rotr(~crc, 15) + 0xa282ead8;
}

void CheckCrc(Input& input, std::string_view bytes) {
  uint32_t stored = 0;
  const uint64_t offset = input.offset();
  input.ReadExactly(&stored, sizeof stored, "a record's checksum");
  if (stored != MaskedCrc(bytes)) {
    Fail("{}, offset {}: the record is damaged: expected checksum {:08x}, found {:08x}",
         input.name(), offset, MaskedCrc(bytes), stored);
  }
}

}  // namespace

std::string FrameTfRecord(std::string_view payload) {
  const uint64_t length = payload.size();
  std::string record;
  record.reserve(sizeof length + length + 2 * sizeof(uint32_t));
  for (const std::string_view part : {BytesOf(length), payload}) {
    record += part;
    record += BytesOf(MaskedCrc(part));
  }
  return record;
}

bool ReadTfRecord(Input& input, std::string& payload) {
  if (input.AtEnd()) return false;
  uint64_t length = 0;
  input.ReadExactly(&length, sizeof length, "a record's length");
  CheckCrc(input, BytesOf(length));
  payload = input.ReadUpTo(length);
  CheckCrc(input, payload);
  return true;
}

}  // namespace hone
