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
  const uint64_t number = added_++;
  const uint64_t draw = HashBytes(&number, sizeof number);
  const bool has_dropped_some = whole_.size() < number;
  if (has_dropped_some && !draws_.empty() && draw > draws_.top().first) return CountWords(comment);
  whole_.emplace(number, comment);
  draws_.emplace(draw, number);
  for (whole_bytes_ += comment.size(); whole_bytes_ > kWholeBytes; draws_.pop()) {
    const auto dropped = whole_.extract(draws_.top().second);
    whole_bytes_ -= dropped.mapped().size();
    CountWords(dropped.mapped());
  }
}

void VocabularyText::CountWords(std::string_view comment) {
  if (word_bytes_ > kMostWordBytes) return;
  for (const std::string_view word : Split(comment)) {
    if (++counts_[std::string(word)] == 1) word_bytes_ += word.size();
  }
}

std::vector<std::string> VocabularyText::Lines(int64_t most_words) const {
  std::vector<std::pair<std::string_view, int64_t>> counts(counts_.begin(), counts_.end());
  std::ranges::sort(counts);
  const int64_t certain = CertainCount(counts, most_words);
  std::vector<std::string> lines;
  lines.reserve(whole_.size());
  for (const auto& [number, comment] : whole_) lines.push_back(comment + "\t1");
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
