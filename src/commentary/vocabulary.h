#pragma once

// Between text and tokens, through SentencePiece.

#include <cstdint>
#include <map>
#include <memory>
#include <queue>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace hone {
class OptionSet;
}

namespace hone::commentary {

// Any number of threads may use one.
class Vocabulary {
 public:
  // `bytes` is a SentencePiece model with the ids of tokens.h. `source` is for messages.
  Vocabulary(std::string_view bytes, const std::string& source);
  ~Vocabulary();

  int size() const;
  // At most `most` tokens. The last is the end token, even if the text was cut.
  std::vector<int32_t> Encode(std::string_view text, int most) const;
  // Need not be valid text: a vocabulary may hold any bytes.
  std::string Decode(std::span<const int32_t> tokens) const;

 private:
  std::unique_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

struct VocabularyOptions {
  enum class Type { kUnigram, kBpe };

  void Register(OptionSet& options);

  Type type = Type::kUnigram;
  int most_pieces = 8000;
};

// What a vocabulary is learned from. No piece crosses a space, so counts of words stand for all but
// a sample of the comments. SentencePiece finds its candidates in those, since it goes by how often
// a string is repeated, whatever the counts.
class VocabularyText {
 public:
  VocabularyText() = default;
  explicit VocabularyText(std::span<const std::string> comments);

  // One line, without tabs.
  void Add(std::string_view comment);

  // Each is a text, a tab and its count. Of more than `most_words` different words, about that many
  // are drawn, so that the expected counts stay the same and no character is lost.
  std::vector<std::string> Lines(int64_t most_words) const;

 private:
  void CountWords(std::string_view comment);

  uint64_t added_ = 0;
  // The sample by the comments' numbers, and those numbers by their draws. The lowest draws stay.
  std::map<uint64_t, std::string> whole_;
  std::priority_queue<std::pair<uint64_t, uint64_t>> draws_;
  size_t whole_bytes_ = 0;
  std::unordered_map<std::string, int64_t> counts_;
  size_t word_bytes_ = 0;
};

// A SentencePiece model, which depends on the arguments alone.
std::string TrainVocabulary(const VocabularyText& text, const VocabularyOptions& options);

}  // namespace hone::commentary
