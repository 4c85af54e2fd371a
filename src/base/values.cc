#include "base/values.h"

#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/parse_number.h"

namespace hone {
namespace {

constexpr std::string_view kSizeSuffixes = "KMGT";

template <class Integer>
void ParseInteger(std::string_view text, Integer& value) {
  if (const std::optional<Integer> whole = ParseNumber<Integer>(text)) {
    value = *whole;
    return;
  }
  using Limits = std::numeric_limits<Integer>;
  const double real = ParseNumber<double>(text).value_or(NAN);
  // "16.384" and "100.000" may be meant as thousands, so only the exponent form is taken.
  const bool has_exponent = text.find_first_of("eE") != std::string_view::npos;
  if (!has_exponent || real != std::floor(real) || real < Limits::min() ||
      real >= std::ldexp(1.0, Limits::digits)) {
    FailUsage("expected a whole number from {} to {}, found {}", Limits::min(), Limits::max(),
              Excerpt(text));
  }
  value = static_cast<Integer>(real);
}

template <class Real>
void ParseReal(std::string_view text, Real& value) {
  value = ParseNumber<Real>(text).value_or(NAN);
  if (!std::isfinite(value)) {
    FailUsage("expected a number such as 0.5 or 1e-3, found {}", Excerpt(text));
  }
}

}  // namespace

void ParseValue(std::string_view text, bool& value) {
  const std::string word = Lowercase(text);
  value = word == "true" || word == "t" || word == "1";
  if (!value && word != "false" && word != "f" && word != "0") {
    FailUsage("expected true or false, found {}", Excerpt(text));
  }
}

void ParseValue(std::string_view text, int& value) { ParseInteger(text, value); }
void ParseValue(std::string_view text, int64_t& value) { ParseInteger(text, value); }
void ParseValue(std::string_view text, uint64_t& value) { ParseInteger(text, value); }
void ParseValue(std::string_view text, float& value) { ParseReal(text, value); }
void ParseValue(std::string_view text, double& value) { ParseReal(text, value); }
void ParseValue(std::string_view text, std::string& value) { value = text; }

void ParseValue(std::string_view text, ByteSize& value) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = Lowercase(Trim(text.substr(digits)));
  double factor = unit.empty() || unit == "b" ? 1 : 0;
  for (size_t i = 0; i < kSizeSuffixes.size(); ++i) {
    const std::string letter = Lowercase(kSizeSuffixes.substr(i, 1));
    if (unit == letter || unit == letter + "b" || unit == letter + "ib") {
      factor = std::pow(1024.0, i + 1);
    }
  }
  const std::optional<double> number = ParseNumber<double>(text.substr(0, digits));
  if (factor == 0 || !number || *number * factor >= 0x1p63) {
    FailUsage("expected a size such as 512M or 2G, found {}", Excerpt(text));
  }
  value.bytes = static_cast<uint64_t>(*number * factor);
}

std::string FormatValue(bool value) { return value ? "true" : "false"; }
std::string FormatValue(int value) { return std::to_string(value); }
std::string FormatValue(int64_t value) { return std::to_string(value); }
std::string FormatValue(uint64_t value) { return std::to_string(value); }
std::string FormatValue(float value) { return fmt::format("{}", value); }
std::string FormatValue(double value) { return fmt::format("{}", value); }

std::string FormatValue(ByteSize value) {
  double number = value.bytes;
  std::string_view suffix;
  for (size_t i = 0; i < kSizeSuffixes.size() && number >= 1024; ++i) {
    number /= 1024;
    suffix = kSizeSuffixes.substr(i, 1);
  }
  return fmt::format("{:.4g}{}", number, suffix);
}

}  // namespace hone
