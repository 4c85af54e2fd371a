#include "binpack/position_format.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "binpack/chunk.h"
#include "binpack/fixed_records.h"
#include "binpack/format.h"
#include "binpack/viri_games.h"

namespace hone::binpack {
namespace {

constexpr std::array<FormatFacts, 7> kFormats = {{
    {Format::kBinpack, "binpack", ".binpack"},
    {Format::kPlain, "plain", ".plain", {}, true},
    {Format::kBin, "bin", ".bin"},
    {Format::kBullet, "bulletformat", ".bulletformat", ".bf"},
    {Format::kBulletText, "bulletformat-text", ".txt", {}, true},
    {Format::kViri, "viriformat", ".viriformat", ".vf"},
    {Format::kPgn, "pgn", ".pgn", {}, true},
}};

bool HasLine(std::string_view head, bool (*test)(std::string_view)) {
  return head.find('\0') == std::string_view::npos &&
         std::ranges::any_of(Split(WithoutByteOrderMark(head), "\r\n"), test, Trim);
}

bool HasBoard(std::string_view line) { return std::ranges::count(line, '/') >= 7; }

bool LooksLike(Format format, std::string_view head) {
  const std::span<const uint8_t> bytes = BytesOf(head);
  Entry entry;
  switch (format) {
    case Format::kBinpack:
      return head.starts_with(kChunkMagic);
    case Format::kPlain:
      return HasLine(
          head, [](std::string_view line) { return line.starts_with("fen") && HasBoard(line); });
    case Format::kBin:
      return bytes.size() >= kBinBytes && DecodeBin(bytes.data(), {}, entry) == nullptr;
    case Format::kBullet:
      return bytes.size() >= kBulletBytes && DecodeBullet(bytes.data(), entry) == nullptr;
    case Format::kBulletText:
      return HasLine(head, [](std::string_view line) {
        return HasBoard(line) && line.find('|') != std::string_view::npos;
      });
    case Format::kViri:
      return BeginsLikeViriGame(bytes);
    case Format::kPgn:
      return HasLine(head, [](std::string_view line) {
        return (line.starts_with('[') && line.ends_with("\"]")) || line.starts_with("1.");
      });
  }
  return false;
}

std::optional<Format> GuessFormat(std::string_view head) {
  for (const FormatFacts& facts : kFormats) {
    if (LooksLike(facts.format, head)) return facts.format;
  }
  return std::nullopt;
}

}  // namespace

std::span<const FormatFacts> AllFormats() { return kFormats; }

std::optional<Format> FormatOfName(std::string_view name) {
  std::string stem = Lowercase(name);
  if (stem.ends_with(".gz") || stem.ends_with(".zst")) stem.erase(stem.rfind('.'));
  const std::string extension = stem.substr(std::min(stem.size(), stem.rfind('.')));
  if (extension.empty()) return std::nullopt;
  for (const FormatFacts& facts : kFormats) {
    if (extension == facts.extension || extension == facts.short_extension) return facts.format;
  }
  return std::nullopt;
}

std::optional<std::string> DescribeContent(std::string_view head) {
  if (const std::optional<Format> format = GuessFormat(head))
    return fmt::format("what looks like {}", FactsOf(*format).name);
  if (head.starts_with("\x1f\x8b")) return "gzip data, whose name must end in .gz";
  if (head.starts_with("\x28\xb5\x2f\xfd")) return "zstd data, whose name must end in .zst";
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))
    return "UTF-16 text, which iconv can turn into UTF-8";
  return std::nullopt;
}

Format IdentifyFormat(std::string_view file, std::string_view head, std::optional<Format> claimed,
                      std::string_view remedy) {
  const std::optional<Format> guess =
      claimed && LooksLike(*claimed, head) ? claimed : GuessFormat(head);
  if ((guess == Format::kPlain || guess == Format::kBulletText) &&
      head.find('\n') == std::string_view::npos && Split(head, "\r").size() > 1) {
    FailAtOffset(file, 0, "lines that end in LF or CRLF", "CR alone, which mac2unix repairs");
  }
  if (guess && claimed.value_or(*guess) == guess) return *guess;
  const Format format = claimed.value_or(Format::kBinpack);
  const std::string_view expected = format == Format::kBinpack ? "a binpack" : FactsOf(format).name;
  if (head.empty()) FailAtOffset(file, 0, expected, "an empty file");
  std::optional<std::string> found = DescribeContent(head);
  // The format's own reader says best what is wrong with anything else.
  if (!found) return format;
  if (guess)
    *found += fmt::format("; give it the extension {}{}", FactsOf(*guess).extension, remedy);
  FailAtOffset(file, 0, expected, *found);
}

}  // namespace hone::binpack
