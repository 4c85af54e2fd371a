#pragma once

// Between text and tokens, through SentencePiece.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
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

// A SentencePiece model, which depends on the arguments alone.
std::string TrainVocabulary(std::span<const std::string> comments,
                            const VocabularyOptions& options);

}  // namespace hone::commentary
