#include <algorithm>
#include <unordered_set>

#include "base/format.h"
#include "base/hash.h"
#include "base/text.h"
#include "commentary/plain_text.h"
#include "commentary/vocabulary.h"

namespace hone::commentary {
namespace {

constexpr size_t kWholeBytes = 1 << 19;
// Of different words. Text without spaces would otherwise be kept whole.
constexpr size_t kMostWordBytes = 200 << 20;

// The count from which a word is certain to be drawn. A rarer one has that share of the chance.
int64_t CertainCount(const auto& counts, int64_t most_words) {
  for (int64_t certain = 1;; certain += 1 + certain / 4) {
    int64_t chances = 0;
    for (const auto& [word, count] : counts) chances += std::min(count, certain);
    if (chances <= most_words * certain) return certain;
  }
}

}  // namespace

VocabularyText::VocabularyText(std::span<const std::string> comments) {
  for (const std::string& comment : comments) Add(comment);
}

void VocabularyText::Add(std::string_view comment) {
  if (first_bytes_ < kWholeBytes) {
    first_bytes_ += comment.size();
    first_lines_.push_back(fmt::format("{}\t1", comment));
    return;
  }
  if (word_bytes_ > kMostWordBytes) return;
  for (const std::string_view word : Split(comment)) {
    if (++counts_[std::string(word)] == 1) word_bytes_ += word.size();
  }
}

std::vector<std::string> VocabularyText::Lines(int64_t most_words) const {
  std::vector<std::pair<std::string_view, int64_t>> counts(counts_.begin(), counts_.end());
  std::ranges::sort(counts);
  const int64_t certain = CertainCount(counts, most_words);
  std::vector<std::string> lines = first_lines_;
  std::unordered_set<char32_t> characters;
  for (const auto& [word, count] : counts) {
    const size_t known = characters.size();
    for (std::string_view rest = word; !rest.empty();) characters.insert(TakeCharacter(rest));
    const int64_t draw = HashBytes(word.data(), word.size()) % static_cast<uint64_t>(certain);
    if (draw < count) {
      lines.push_back(fmt::format("{}\t{}", word, std::max(count, certain)));
    } else if (characters.size() > known) {
      lines.push_back(fmt::format("{}\t{}", word, count));
    }
  }
  return lines;
}

}  // namespace hone::commentary
