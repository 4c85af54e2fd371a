// The text formats: Stockfish's .plain, with a line for each field, and bulletformat's
// `FEN | score | result`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "binpack/entry.h"
#include "binpack/position_format.h"
#include "chess/notation.h"

namespace hone::chess {
class TextScanner;
}

namespace hone::binpack {

// Room for any entry, and for what the encoders overwrite beyond it.
inline constexpr size_t kTextEntryRoom = 192;

// ParseFen(), but castling rights of Chess960 are accepted and cleared, since no net sees them.
chess::Fen ParseAnyFen(std::string_view text);

// These return the end of the text.
uint8_t* EncodePlain(std::span<const Entry> entries, uint8_t* out);
uint8_t* EncodeBulletText(std::span<const Entry> entries, uint8_t* out);

// How much of the text is whole entries.
size_t WholeTextEntries(Format format, std::string_view text);

class TextDecoder {
 public:
  TextDecoder(Format format, std::string_view text, std::string_view file, uint64_t first_line)
      : format_(format), rest_(text), file_(file), line_number_(first_line - 1) {}

  // False at the end. A move is legal, or none. An error names the file and the line.
  bool Next(Entry& entry);

 private:
  // Passes over blank lines and comments.
  bool NextLine(std::string_view& line);
  // These take an entry only if it is written as the encoders would, as nearly all are.
  bool ScanPlain(Entry& entry);
  bool ScanBullet(Entry& entry);
  bool Accept(const chess::TextScanner& scanner, int lines);
  bool NextPlain(Entry& entry);
  bool NextBullet(Entry& entry);

  Format format_;
  std::string_view rest_;
  std::string_view file_;
  uint64_t line_number_;
};

}  // namespace hone::binpack
