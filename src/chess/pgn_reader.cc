#include "chess/pgn_reader.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace hone::chess {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// DOS ends files with the last.
constexpr std::string_view kSpace = " \t\r\f\v\x1a";

constexpr auto kIsStructure = [] {
  std::array<bool, 256> table{};
  for (const char letter : std::string_view("{;[()*-")) table[letter] = true;
  return table;
}();

// A byte-order mark turns up anywhere in files that were joined.
std::string_view WithoutLeadingSpace(std::string_view text) {
  while (!text.empty() && kSpace.find(text[0]) != kNowhere) text.remove_prefix(1);
  return WithoutByteOrderMark(text);
}

// A file whose lines end with a lone carriage return arrives as one line.
size_t EndOfLine(std::string_view text, size_t from) {
  return std::min(text.find('\r', from), text.size());
}

bool IsAlphanumeric(char letter) { return std::isalnum(static_cast<uint8_t>(letter)) != 0; }

// Like `[Name "`.
bool BeginsTag(std::string_view text) {
  if (text.size() < 2 || text[0] != '[' || !IsAlphanumeric(text[1])) return false;
  const size_t end = text.substr(0, 256).find_first_of(" \t\"]");
  return end != kNowhere && WithoutLeadingSpace(text.substr(end)).starts_with('"');
}

bool IsLoneBracket(std::string_view text) {
  text = WithoutLeadingSpace(text);
  return text.starts_with(']') && WithoutLeadingSpace(text.substr(1)).empty();
}

// Writers often escape nothing, so a quote ends the value only if the bracket follows. Returns the
// tag's length.
size_t ReadTagValue(std::string_view text, size_t start, std::string& value) {
  for (size_t i = start; i < text.size(); ++i) {
    if (text[i] == '"') {
      const std::string_view after = WithoutLeadingSpace(text.substr(i + 1));
      if (after.empty()) break;
      if (after[0] == ']') return text.size() - after.size() + 1;
    } else if (text[i] == '\\' && i + 1 < text.size() &&
               (text[i + 1] == '\\' ||
                (text[i + 1] == '"' && !IsLoneBracket(text.substr(i + 2))))) {
      ++i;
    }
    value += text[i];
  }
  return text.size();
}

// `text` begins with the bracket. Returns the tag's length.
size_t ReadTag(std::string_view text, PgnTag& tag) {
  const std::string_view inside = WithoutLeadingSpace(text.substr(1));
  const auto name_end = std::ranges::find_if(inside, [](char letter) {
    return letter == ' ' || letter == '\t' || letter == '"' || letter == ']';
  });
  tag.name.assign(inside.begin(), name_end);
  const std::string_view value = WithoutLeadingSpace(inside.substr(tag.name.size()));
  const size_t start = text.size() - value.size();
  if (value.starts_with('"')) return ReadTagValue(text, start + 1, tag.value);
  const size_t end = std::min(value.find(']'), value.size());
  tag.value = value.substr(0, end);
  return std::min(text.size(), start + end + 1);
}

// Where the result ends that has its star or dash at `at`, or 0.
size_t EndOfResult(std::string_view text, size_t at) {
  if (text[at] == '*') return at + 1;
  for (const std::string_view result : {"1-0", "0-1", "1/2-1/2"}) {
    const size_t half = result.size() / 2;
    if (at >= half && text.substr(at - half).starts_with(result)) return at + half + 1;
  }
  return 0;
}

}  // namespace

void PgnReader::KeepRemark(std::string_view line) {
  if (keeps_remarks_) remarks_.append(line).push_back('\n');
}

bool PgnReader::NextLine(Place place) {
  rest_ = {};
  for (blank_lines_ = 0; input_.ReadLine(line_);) {
    ++line_number_;
    if ((line_.starts_with('%') && !IsComment(place)) ||
        (keeps_remarks_ && place == Place::kAfterResult && Trim(line_).starts_with(';'))) {
      KeepRemark(line_);
      continue;
    }
    if (line_number_ == 1 && line_.find('\0') != kNowhere) {
      Fail("{}, line 1: expected PGN in UTF-8 or Latin-1, found {}", input_.name(),
           line_.starts_with("\xff\xfe") || line_.starts_with("\xfe\xff")
               ? "UTF-16; convert it with iconv"
               : "binary data");
    }
    rest_ = WithoutLeadingSpace(line_);
    if (!rest_.empty()) return true;
    ++blank_lines_;
  }
  return false;
}

bool PgnReader::SkipSpace() {
  rest_ = WithoutLeadingSpace(rest_);
  while (rest_.empty() || rest_[0] == ';') {
    const size_t end = EndOfLine(rest_, 0);
    if (end > 0) KeepRemark(rest_.substr(0, end));
    rest_ = WithoutLeadingSpace(rest_.substr(end));
    if (rest_.empty() && !NextLine()) return false;
  }
  return true;
}

void PgnReader::ReadTags(PgnText& game) {
  while (rest_.starts_with('[')) {
    PgnTag tag;
    const size_t length = ReadTag(rest_, tag);
    // A game may have no movetext, and one blank line may stand among its tags.
    const bool repeats = (blank_lines_ > 0 || tag.name == "Event") &&
                         std::ranges::count(game.tags, tag.name, &PgnTag::name) > 0;
    if (!game.tags.empty() && (blank_lines_ > 1 || repeats)) return;
    rest_.remove_prefix(length);
    blank_lines_ = 0;
    game.bytes += length;
    if (game.bytes <= kMostPgnBytes && game.tags.size() <= kMostPgnTags) {
      game.tags.push_back(std::move(tag));
    }
    if (!SkipSpace()) return;
  }
}

bool PgnReader::LineBeginsGame(Place place, int depth) const {
  if (IsComment(place)) {
    return rest_.starts_with("[Event \"") || (blank_lines_ > 0 && BeginsTag(rest_));
  }
  return blank_lines_ > 0 && depth == 0 && rest_.starts_with("1.") && !rest_.starts_with("1..");
}

size_t PgnReader::ScanLine(Place& place, int& depth, bool& has_moves) const {
  for (size_t i = 0; i < rest_.size(); ++i) {
    if (IsComment(place)) {
      i = rest_.find('}', i);
      if (i == kNowhere) break;
      place = place == Place::kComment ? Place::kMoves : Place::kAfterResult;
      continue;
    }
    const char letter = rest_[i];
    if (place == Place::kAfterResult && (IsAlphanumeric(letter) || letter == '(')) return i;
    has_moves = has_moves || IsAlphanumeric(letter);
    if (!kIsStructure[static_cast<uint8_t>(letter)]) continue;
    if (letter == ';') {
      i = EndOfLine(rest_, i);
    } else if (letter == '{') {
      place = place == Place::kMoves ? Place::kComment : Place::kCommentAfterResult;
    } else if (letter == '[') {
      if (place == Place::kAfterResult || BeginsTag(rest_.substr(i))) return i;
    } else if (letter == '(' || letter == ')') {
      depth = std::max(0, depth + (letter == '(' ? 1 : -1));
    } else if (const size_t end = EndOfResult(rest_, i); end > 0 && depth == 0) {
      place = Place::kAfterResult;
      i = end - 1;
    }
  }
  return rest_.size();
}

void PgnReader::ReadMovetext(PgnText& game) {
  if (rest_.empty() || rest_[0] == '[') return;
  Place place = Place::kMoves;
  int depth = 0;
  bool has_moves = false;
  while (true) {
    const std::string_view part = rest_.substr(0, ScanLine(place, depth, has_moves));
    game.bytes += part.size();
    if (game.bytes <= kMostPgnBytes) game.movetext += part;
    rest_.remove_prefix(part.size());
    const uint64_t line = line_number_;
    if (!rest_.empty() || !NextLine(place)) return;
    if ((has_moves || place != Place::kMoves) && LineBeginsGame(place, depth)) return;
    game.bytes += line_number_ - line;
    if (game.bytes <= kMostPgnBytes) game.movetext.append(line_number_ - line, '\n');
  }
}

bool PgnReader::BeginGame(PgnText& game) {
  game.tags.clear();
  game.movetext.clear();
  game.bytes = 0;
  if (!SkipSpace()) return false;
  game.first_line = line_number_;
  ReadTags(game);
  game.movetext_line = line_number_;
  return true;
}

bool PgnReader::Next(PgnText& game) {
  if (!BeginGame(game)) return false;
  ReadMovetext(game);
  return true;
}

bool PgnReader::Next(PgnText& game, std::string& remarks) {
  keeps_remarks_ = true;
  const bool found = BeginGame(game);
  remarks = std::exchange(remarks_, {});
  if (found) ReadMovetext(game);
  return found;
}

}  // namespace hone::chess
