#include "binpack/input_blocks.h"

#include <immintrin.h>

#include <algorithm>

#include "binpack/fixed_records.h"
#include "binpack/text_records.h"
#include "binpack/viri_games.h"

namespace hone::binpack {
namespace {

// Small enough to be decoded from the core's cache.
constexpr size_t kBlockBytes = size_t{256} << 10;

size_t WholeRecords(Format format, std::span<const uint8_t> bytes) {
  if (FactsOf(format).is_text) return WholeTextEntries(format, TextOf(bytes));
  if (format != Format::kViri) return bytes.size() - bytes.size() % RecordBytes(format);
  size_t whole = 0;
  while (const size_t game = ViriGameBytes(bytes.subspan(whole))) whole += game;
  return whole;
}

// The one thread that reads does this, and std::count would take a third of a conversion's time.
uint64_t CountLines(std::span<const uint8_t> text) {
  uint64_t lines = 0;
  for (; text.size() >= sizeof(__m256i); text = text.subspan(sizeof(__m256i))) {
    const __m256i letters = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text.data()));
    lines +=
        _mm_popcnt_u32(_mm256_movemask_epi8(_mm256_cmpeq_epi8(letters, _mm256_set1_epi8('\n'))));
  }
  return lines + std::ranges::count(text, '\n');
}

}  // namespace

BlockReader::BlockReader(const std::string& name, std::optional<Format> given,
                         std::string_view remedy)
    : input_(name),
      format_(IdentifyFormat(input_.name(), input_.Peek(kTellingBytes).substr(0, kTellingBytes),
                             given ? given : FormatOfName(name), remedy)) {}

bool BlockReader::Next(InputBlock& block) {
  block.view = {{}, input_.name(), 0, format_};
  if (format_ == Format::kPgn) {
    ReadGames(block);
    return !block.games.empty();
  }
  if (format_ == Format::kBinpack) {
    if (!ReadNextChunk(input_, block.buffer, block.view)) return false;
  } else {
    ReadRecords(block);
    if (block.view.payload.empty()) return false;
  }
  block.bytes = block.buffer.size();
  return true;
}

void BlockReader::ReadRecords(InputBlock& block) {
  std::vector<uint8_t>& buffer = block.buffer;
  size_t size = partial_record_.size();
  block.view.offset = input_.offset() - size;
  size_t whole = 0;
  while (whole == 0) {
    buffer.resize(std::max(buffer.size(), size + kBlockBytes));
    std::ranges::copy(partial_record_, buffer.begin());
    const size_t count = input_.Read(&buffer[size], kBlockBytes);
    size += count;
    whole = WholeRecords(format_, {buffer.data(), size});
    // The decoder says what is wrong with a record that has no end.
    if (count < kBlockBytes || (whole == 0 && size > kMostViriGameBytes)) {
      whole = size;
      break;
    }
  }
  partial_record_.assign(buffer.data() + whole, buffer.data() + size);
  block.view.payload = {buffer.data(), whole};
  block.first_line = next_line_;
  if (FactsOf(format_).is_text) next_line_ += CountLines(block.view.payload);
}

void BlockReader::ReadGames(InputBlock& block) {
  block.games.clear();
  block.bytes = 0;
  for (chess::PgnText game; block.bytes < kBlockBytes && pgn_.Next(game); game = {}) {
    block.bytes += sizeof game + game.bytes;
    block.games.push_back(std::move(game));
  }
}

}  // namespace hone::binpack
