#include "binpack/text_records.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "chess/chess960.h"
#include "chess/notation.h"
#include "chess/text_writer.h"

namespace hone::binpack {
namespace {

using chess::WriteNumber;
using chess::WriteText;

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBeforeScore = "\nscore ";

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

// Takes half the time of ParseNumber, since it need not handle large numbers.
inline int ParseInteger(std::string_view text, std::string_view what, int low, int high) {
  const bool negative = text.starts_with('-');
  const std::string_view digits =
      text.substr(static_cast<size_t>(negative | text.starts_with('+')));
  bool valid = !digits.empty() && digits.size() < 10;
  unsigned size = 0;
  for (const char digit : digits) {
    valid &= static_cast<uint8_t>(digit - '0') < 10;
    size = 10 * size + (digit - '0');
  }
  const auto number = static_cast<int>(size * (negative ? -1 : 1));
  if (!valid || number < low || number > high)
    Fail("expected a whole {} from {} to {}, found {}", what, low, high, Excerpt(text));
  return number;
}

int16_t ParseScore(std::string_view text) {
  return static_cast<int16_t>(ParseInteger(text, "score", INT16_MIN, INT16_MAX));
}

// What stands before the move, and what stands after the score.
char* WritePlainHead(const Entry& entry, char* text) {
  text = chess::WriteFen(entry.position, entry.ply / 2 + 1, WriteText("fen ", text));
  return WriteText("\nmove ", text);
}
char* WritePlainTail(const Entry& entry, char* text) {
  text = WriteNumber(entry.ply, WriteText("\nply ", text));
  text = WriteText("\nresult -", text) - static_cast<int>(entry.result >= 0);
  *text++ = static_cast<char>('0' + (entry.result & 1));
  return WriteText("\ne\n", text);
}

chess::Move ParseMove(const chess::Position& position, std::string_view text) {
  if (const std::optional<chess::Move> move = chess::ParseUci(position, text)) return *move;
  if (text == "0000" || text == "a1a1" || text == "(none)") return {};
  if (const std::optional<chess::Move> move = chess::ParseUci(position, Lowercase(text)))
    return *move;
  Fail("expected a legal move in {}, found {}", chess::ToFen(position), Excerpt(text));
}

// Bullet ignores castling rights, so its data may hold those of Chess960.
chess::Fen ParseAnyFen(std::string_view text) {
  try {
    return chess::ParseFen(text);
  } catch (const Error&) {
    return chess::Chess960Rights().ReadFen(text);
  }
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

uint8_t* EncodePlain(std::span<const Entry> entries, uint8_t* out) {
  char* text = reinterpret_cast<char*>(out);
  for (const Entry& entry : entries) {
    text = chess::WriteUci(entry.move, WritePlainHead(entry, text));
    text = WritePlainTail(entry, WriteNumber(entry.score, WriteText(kBeforeScore, text)));
  }
  return reinterpret_cast<uint8_t*>(text);
}

uint8_t* EncodeBulletText(std::span<const Entry> entries, uint8_t* out) {
  constexpr std::array kResults = {" | 0.0\n", " | 0.5\n", " | 1.0\n"};
  char* text = reinterpret_cast<char*>(out);
  for (const Entry& entry : entries) {
    const int sign = 1 - 2 * entry.position.side_to_move();
    text = chess::WriteFen(entry.position, entry.ply / 2 + 1, text);
    text = WriteNumber(sign * entry.score, WriteText(" | ", text));
    text = WriteText({kResults[sign * entry.result + 1], 7}, text);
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

bool TextDecoder::Next(const Entry& previous, Entry& entry) {
  try {
    if (format_ != Format::kPlain) return NextBullet(entry);
    const bool found = (in_game_ && GuessPlain(previous, entry)) || NextPlain(entry);
    in_game_ = entry.ply == previous.ply + 1;
    return found;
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

// Within a game, all but the move and the score is known. Writing that text and comparing it is
// much quicker than parsing and checking it.
bool TextDecoder::GuessPlain(const Entry& previous, Entry& entry) {
  if (previous.move.IsNone() || rest_.size() < kTextEntryRoom) return false;
  entry.position = previous.position;
  entry.position.Play(previous.move);
  entry.ply = previous.ply + 1;
  entry.result = static_cast<int8_t>(-previous.result);
  std::array<char, kTextEntryRoom> head;
  std::array<char, kTextEntryRoom> tail;
  const std::string_view head_text(head.data(), WritePlainHead(entry, head.data()));
  const std::string_view tail_text(tail.data(), WritePlainTail(entry, tail.data()));
  std::string_view text = rest_;
  const auto skip = [&](std::string_view expected) {
    if (!text.starts_with(expected)) return false;
    text.remove_prefix(expected.size());
    return true;
  };
  const auto take = [&](size_t size) {
    const std::string_view taken = text.substr(0, size);
    text.remove_prefix(taken.size());
    return taken;
  };
  if (!skip(head_text)) return false;
  const auto move = chess::ParseUci(entry.position, take(text[4] == '\n' ? 4 : 5));
  if (!move || !skip(kBeforeScore)) return false;
  const std::string_view score = take(text.find('\n'));
  if (!skip(tail_text)) return false;
  line_number_ += 3;
  entry.move = *move;
  entry.score = ParseScore(Trimmed(score));
  line_number_ += 3;
  rest_ = text;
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
  entry.ply = ParseInteger(value(kPly), "ply", 0, 1'000'000);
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
  const int side = fen.position.side_to_move();
  const int sign = 1 - 2 * side;
  const int score = ParseInteger(field(first_bar + 1, second_bar), "score", -INT16_MAX, INT16_MAX);
  entry = {fen.position,
           {},
           static_cast<int16_t>(sign * score),
           static_cast<int8_t>(sign * ParseWhitesResult(field(second_bar + 1, line.size()))),
           2 * (fen.full_move - 1) + side};
  return true;
}

}  // namespace hone::binpack
