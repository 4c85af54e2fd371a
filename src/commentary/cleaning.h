#pragma once

// Which comments are worth learning from, and in what form.

#include <array>
#include <string>
#include <string_view>
#include <unordered_set>

namespace hone {
class OptionSet;
}

namespace hone::commentary {

struct CleaningOptions {
  void Register(OptionSet& options);

  std::string word_list = "/usr/share/dict/american-english";
  int drop_from_bytes = 500;
};

enum class Verdict { kKept, kMachine, kTooLong, kLink, kRatingRequest, kFewWords };

// By verdict.
inline constexpr std::array<std::string_view, 6> kVerdictKeys = {
    "examples",     "dropped-machine",        "dropped-too-long",
    "dropped-link", "dropped-rating-request", "dropped-few-words"};

class Cleaner {
 public:
  explicit Cleaner(const CleaningOptions& options);

  // A comment that is kept becomes one line of UTF-8, which a second cleaning leaves as it is.
  Verdict Clean(std::string& comment) const;

 private:
  bool HasEnoughWords(std::string_view comment) const;

  size_t drop_from_bytes_;
  // Empty if any language will do.
  std::unordered_set<std::string> words_;
};

}  // namespace hone::commentary
