#include "kaldi/minibatch_sizes.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone::kaldi {

MinibatchSizes::MinibatchSizes(std::string_view text, int factor) {
  const auto require = [&](bool condition) {
    if (condition) return;
    FailUsage("--minibatch-size: expected sizes such as 64, 32,16, 1:64 or 300=32/150=64, found {}",
              Excerpt(text));
  };
  const auto number = [&](std::string_view digits) {
    const int value = ParseNumber<int>(Trim(digits)).value_or(0);
    require(value > 0);
    return value;
  };
  const auto size = [&](std::string_view digits) -> int {
    return std::min<int64_t>(int64_t{number(digits)} * factor, INT32_MAX);
  };
  const std::vector<std::string_view> rules = Split(text, "/");
  require(!rules.empty());
  for (const std::string_view words : rules) {
    const size_t equals = words.find('=');
    Rule rule;
    if (equals < words.size()) rule.length = number(words.substr(0, equals));
    require(rule.length > 0 || rules.size() == 1);
    require(std::ranges::count(rules_, rule.length, &Rule::length) == 0);
    for (const std::string_view range : Split(words.substr(equals + 1), ",")) {
      const size_t colon = range.find(':');
      rule.sizes.push_back({size(range.substr(0, colon)), size(range.substr(colon + 1))});
      require(rule.sizes.back().low <= rule.sizes.back().high);
    }
    require(!rule.sizes.empty());
    rules_.push_back(rule);
  }
}

int MinibatchSizes::Largest(int length, int most) const {
  const auto nearest = std::ranges::min_element(
      rules_, {}, [&](const Rule& rule) { return std::abs(rule.length - length); });
  int largest = 0;
  for (const auto [low, high] : nearest->sizes) {
    if (low <= most) largest = std::max(largest, std::min(high, most));
  }
  return largest;
}

}  // namespace hone::kaldi
