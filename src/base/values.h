#pragma once

// Text forms of option values. ParseValue throws a UsageError that says what it expected.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace hone {

// Written like 512M or 1.5G, in powers of 1024.
struct ByteSize {
  uint64_t bytes = 0;
};

void ParseValue(std::string_view text, bool& value);
// Whole numbers may be written like 1e8.
void ParseValue(std::string_view text, int& value);
void ParseValue(std::string_view text, int64_t& value);
void ParseValue(std::string_view text, uint64_t& value);
// Real numbers must be finite.
void ParseValue(std::string_view text, float& value);
void ParseValue(std::string_view text, double& value);
void ParseValue(std::string_view text, std::string& value);
void ParseValue(std::string_view text, ByteSize& value);

std::string FormatValue(bool value);
std::string FormatValue(int value);
std::string FormatValue(int64_t value);
std::string FormatValue(uint64_t value);
std::string FormatValue(float value);
std::string FormatValue(double value);
inline std::string FormatValue(const std::string& value) { return value; }
std::string FormatValue(ByteSize value);

// A list, written 3:1 or 3,1.
template <class T>
void ParseValue(std::string_view text, std::vector<T>& values) {
  values.clear();
  for (const std::string_view piece : Split(text, ":,; \t")) {
    ParseValue(piece, values.emplace_back());
  }
}

template <class T>
std::string FormatValue(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text += (text.empty() ? "" : ":") + FormatValue(value);
  return text;
}

// A value whose default depends on something else.
template <class T>
void ParseValue(std::string_view text, std::optional<T>& value) {
  ParseValue(text, value.emplace());
}

template <class T>
std::string FormatValue(const std::optional<T>& value) {
  return value ? FormatValue(*value) : "";
}

}  // namespace hone
