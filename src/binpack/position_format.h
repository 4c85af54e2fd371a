// The formats in which positions are stored, and how a file's is told.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace hone::binpack {

enum class Format : uint8_t { kBinpack, kPlain, kBin, kBullet, kBulletText, kViri, kPgn };

struct FormatFacts {
  Format format;
  std::string_view name;
  std::string_view extension;
  std::string_view short_extension = {};
  bool is_text = false;
};

std::span<const FormatFacts> AllFormats();
inline const FormatFacts& FactsOf(Format format) { return AllFormats()[static_cast<int>(format)]; }

inline std::string_view TextOf(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::span<const uint8_t> BytesOf(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// By the extension, before any .gz or .zst.
std::optional<Format> FormatOfName(std::string_view name);

// How much of a file's start, its `head`, the functions below want.
inline constexpr size_t kTellingBytes = 4096;

// Such as "what looks like viriformat", or nothing if the content is not known.
std::optional<std::string> DescribeContent(std::string_view head);

// The `claimed` format, or else that of the content, or else binpack. Fails if the file is empty,
// or is clearly not what is claimed; `remedy` then follows the advice to rename it.
Format IdentifyFormat(std::string_view file, std::string_view head, std::optional<Format> claimed,
                      std::string_view remedy = {});

}  // namespace hone::binpack
