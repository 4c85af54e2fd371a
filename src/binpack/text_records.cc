#include "binpack/text_records.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "chess/chess960.h"
#include "chess/notation.h"
#include "chess/text_scanner.h"
#include "chess/text_writer.h"

namespace hone::binpack {
namespace {

using chess::WriteNumber;
using chess::WriteText;

constexpr size_t kNowhere = std::string_view::npos;
constexpr int kMostPly = 1'000'000;
constexpr std::array kBulletResults = {"0.0\n", "0.5\n", "1.0\n"};

enum Key : uint8_t { kFen, kMove, kScore, kPly, kResult, kOther };
constexpr std::array<std::string_view, kOther> kKeys = {"fen", "move", "score", "ply", "result"};

bool IsSpace(char letter) { return static_cast<uint8_t>(letter) <= ' '; }

// Trim(), for text that seldom needs it.
std::string_view Trimmed(std::string_view text) {
  return text.empty() || IsSpace(text.front()) || IsSpace(text.back()) ? Trim(text) : text;
}

// Leaves the value in `line`.
Key TakeKey(std::string_view& line) {
#pragma GCC unroll 5
  for (int key = 0; key < kOther; ++key) {
    const size_t size = kKeys[key].size();
    if (line.starts_with(kKeys[key]) && (line.size() == size || IsSpace(line[size]))) {
      line = Trimmed(line.substr(std::min(size + 1, line.size())));
      return static_cast<Key>(key);
    }
  }
  return kOther;
}

int ParseInteger(std::string_view text, std::string_view what, int low, int high) {
  const std::optional<int> number = ParseNumber<int>(text);
  if (!number || *number < low || *number > high || text.starts_with("+-"))
    Fail("expected a whole {} from {} to {}, found {}", what, low, high, Excerpt(text));
  return *number;
}

int16_t ParseScore(std::string_view text) {
  return static_cast<int16_t>(ParseInteger(text, "score", INT16_MIN, INT16_MAX));
}

[[gnu::always_inline]] inline void SkipLineEnd(chess::TextScanner& scanner) {
  if (*scanner.next() == '\r') scanner.Skip("\r");
  scanner.Skip("\n");
}

// The score and the result are white's.
void FillBulletEntry(int full_move, int score, int result, Entry& entry) {
  const int side = entry.position.side_to_move();
  const int sign = 1 - 2 * side;
  entry.move = {};
  entry.score = static_cast<int16_t>(sign * score);
  entry.result = static_cast<int8_t>(sign * result);
  entry.ply = 2 * (full_move - 1) + side;
}

chess::Move ParseMove(const chess::Position& position, std::string_view text) {
  if (const std::optional<chess::Move> move = chess::ParseUci(position, text)) return *move;
  if (text == "0000" || text == "a1a1" || text == "(none)") return {};
  if (const std::optional<chess::Move> move = chess::ParseUci(position, Lowercase(text)))
    return *move;
  Fail("expected a legal move in {}, found {}", chess::ToFen(position), Excerpt(text));
}

int ParseWhitesResult(std::string_view text) {
  if (text == "1.0" || text == "1-0") return 1;
  if (text == "0.5" || text == "1/2-1/2" || text == "1/2") return 0;
  if (text == "0.0" || text == "0-1") return -1;
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const double points = ParseNumber<double>(text).value_or(-1);
  if (points != 0 && points != 0.5 && points != 1)
    Fail("expected a result of 1.0, 0.5 or 0.0, found {}", Excerpt(text));
  return static_cast<int>(2 * points) - 1;
}

}  // namespace

chess::Fen ParseAnyFen(std::string_view text) {
  try {
    return chess::ParseFen(text);
  } catch (const Error&) {
    return chess::Chess960Rights().ReadFen(text);
  }
}

uint8_t* EncodePlain(std::span<const Entry> entries, uint8_t* out) {
  char* text = reinterpret_cast<char*>(out);
  for (const Entry& entry : entries) {
    text = chess::WriteFen(entry.position, entry.ply / 2 + 1, WriteText("fen ", text));
    text = chess::WriteUci(entry.move, WriteText("\nmove ", text));
    text = WriteNumber(entry.score, WriteText("\nscore ", text));
    text = WriteNumber(entry.ply, WriteText("\nply ", text));
    text = WriteText("\nresult -", text) - static_cast<int>(entry.result >= 0);
    *text++ = static_cast<char>('0' + (entry.result & 1));
    text = WriteText("\ne\n", text);
  }
  return reinterpret_cast<uint8_t*>(text);
}

uint8_t* EncodeBulletText(std::span<const Entry> entries, uint8_t* out) {
  char* text = reinterpret_cast<char*>(out);
  for (const Entry& entry : entries) {
    const int sign = 1 - 2 * entry.position.side_to_move();
    text = chess::WriteFen(entry.position, entry.ply / 2 + 1, text);
    text = WriteNumber(sign * entry.score, WriteText(" | ", text));
    text = WriteText({kBulletResults[sign * entry.result + 1], 4}, WriteText(" | ", text));
  }
  return reinterpret_cast<uint8_t*>(text);
}

size_t WholeTextEntries(Format format, std::string_view text) {
  // With no line end at all, `kNowhere + 1` is 0.
  text = text.substr(0, text.rfind('\n') + 1);
  while (format == Format::kPlain && !text.empty()) {
    const size_t start = text.substr(0, text.size() - 1).rfind('\n') + 1;
    if (Trim(text.substr(start)) == "e") break;
    text = text.substr(0, start);
  }
  return text.size();
}

bool TextDecoder::Next(Entry& entry) {
  const bool is_plain = format_ == Format::kPlain;
  if (rest_.size() >= kTextEntryRoom && (is_plain ? ScanPlain(entry) : ScanBullet(entry)))
    return true;
  try {
    return is_plain ? NextPlain(entry) : NextBullet(entry);
  } catch (const Error& error) {
    Fail("{}, line {}: {}", file_, line_number_, error.what());
  }
}

inline bool TextDecoder::NextLine(std::string_view& line) {
  while (!rest_.empty()) {
    ++line_number_;
    line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(rest_.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    // A byte-order mark turns up anywhere in files that were joined.
    if (line.starts_with('\xEF')) line = WithoutByteOrderMark(line);
    line = Trimmed(line);
    if (!line.empty() && line[0] != '#' && line != "\x1a") return true;
  }
  return false;
}

inline bool TextDecoder::Accept(const chess::TextScanner& scanner, int lines) {
  if (!scanner.matched()) return false;
  rest_.remove_prefix(scanner.next() - rest_.data());
  line_number_ += lines;
  return true;
}

bool TextDecoder::ScanPlain(Entry& entry) {
  chess::TextScanner scanner(&rest_.front());
  scanner.Skip("fen ");
  scanner.TakeFen(entry.position);
  SkipLineEnd(scanner);
  scanner.Skip("move ");
  if (!scanner.matched()) return false;
  const std::string_view move = scanner.Take(IsSpace(scanner.next()[4]) ? 4 : 5);
  entry.move = chess::ParseUciOrNone(entry.position, move);
  scanner.Require(!entry.move.IsNone() || move == "0000");
  SkipLineEnd(scanner);
  scanner.Skip("score ");
  entry.score = static_cast<int16_t>(scanner.TakeSignedNumber(INT16_MAX));
  SkipLineEnd(scanner);
  scanner.Skip("ply ");
  entry.ply = scanner.TakeNumber(kMostPly);
  SkipLineEnd(scanner);
  scanner.Skip("result ");
  const int sign = scanner.SkipIf('-') ? -1 : 1;
  const char digit = scanner.Take(1)[0];
  scanner.Require((digit | 1) == '1');
  entry.result = static_cast<int8_t>(sign * (digit & 1));
  SkipLineEnd(scanner);
  scanner.Skip("e");
  SkipLineEnd(scanner);
  return Accept(scanner, kOther + 1);
}

bool TextDecoder::ScanBullet(Entry& entry) {
  chess::TextScanner scanner(&rest_.front());
  const int full_move = scanner.TakeFen(entry.position);
  scanner.Skip(" | ");
  const int score = scanner.TakeSignedNumber(INT16_MAX);
  scanner.Skip(" | ");
  const std::string_view points = scanner.Take(3);
  const int result = 2 * static_cast<int>(points[0] == '1') + static_cast<int>(points[2] == '5');
  scanner.Require(result < 3 && points[1] == '.' && points[0] == kBulletResults[result][0] &&
                  points[2] == kBulletResults[result][2]);
  SkipLineEnd(scanner);
  if (!Accept(scanner, 1)) return false;
  FillBulletEntry(full_move, score, result - 1, entry);
  return true;
}

bool TextDecoder::NextPlain(Entry& entry) {
  unsigned seen = 0;
  std::array<std::string_view, kOther> values;
  std::array<uint64_t, kOther> lines{};
  std::string_view unknown;
  for (std::string_view line; line != "e";) {
    if (!NextLine(line)) {
      if (seen != 0) Fail("expected a line 'e', found the end of the text: the entry is cut short");
      if (unknown.empty()) return false;
      Fail("expected an entry that begins like 'fen ...', found {}", Excerpt(unknown));
    }
    std::string_view value = line;
    const Key key = TakeKey(value);
    if (key == kOther) {
      if (unknown.empty() && line != "e") unknown = line;
      continue;
    }
    if ((seen >> key & 1) != 0) Fail("expected a line 'e', found a second '{}'", kKeys[key]);
    seen |= 1U << key;
    values[key] = value;
    lines[key] = line_number_;
  }
  if (const int missing = std::countr_one(seen); missing < kOther) {
    Fail("expected a line '{}' in the entry that ends here, found {}", kKeys[missing],
         unknown.empty() ? "none" : Excerpt(unknown));
  }
  // An error names the value's own line.
  const uint64_t last_line = line_number_;
  const auto value = [&](Key key) {
    line_number_ = lines[key];
    return values[key];
  };
  entry.score = ParseScore(value(kScore));
  entry.ply = ParseInteger(value(kPly), "ply", 0, kMostPly);
  entry.result = static_cast<int8_t>(ParseInteger(value(kResult), "result", -1, 1));
  entry.position = chess::ParseFen(value(kFen)).position;
  entry.move = ParseMove(entry.position, value(kMove));
  line_number_ = last_line;
  return true;
}

bool TextDecoder::NextBullet(Entry& entry) {
  std::string_view line;
  if (!NextLine(line)) return false;
  const size_t first_bar = line.find('|');
  const size_t second_bar = line.find('|', first_bar + 1);
  if (second_bar == kNowhere) Fail("expected 'FEN | score | result', found {}", Excerpt(line));
  const auto field = [&](size_t begin, size_t end) {
    while (begin < end && IsSpace(line[begin])) ++begin;
    while (begin < end && IsSpace(line[end - 1])) --end;
    return line.substr(begin, end - begin);
  };
  const chess::Fen fen = ParseAnyFen(field(0, first_bar));
  const int score = ParseInteger(field(first_bar + 1, second_bar), "score", -INT16_MAX, INT16_MAX);
  entry.position = fen.position;
  FillBulletEntry(fen.full_move, score, ParseWhitesResult(field(second_bar + 1, line.size())),
                  entry);
  return true;
}

}  // namespace hone::binpack
