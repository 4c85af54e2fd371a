// Apart from vocabulary.cc, so that only commentary-prepare loads the trainer's library.

#include <sentencepiece_trainer.h>

#include <algorithm>

#include "base/options.h"
#include "commentary/tokens.h"
#include "commentary/vocabulary.h"

namespace hone::commentary {
namespace {

// Training takes time for each different word and candidate, and rare ones teach it little.
constexpr int kWordsPerPiece = 8;
constexpr int kCandidatesPerPiece = 5;
constexpr int kFewestPiecesProvidedFor = 8000;

class LineIterator : public sentencepiece::SentenceIterator {
 public:
  explicit LineIterator(std::span<const std::string> lines) : rest_(lines) {}

  bool done() const override { return rest_.empty(); }
  void Next() override { rest_ = rest_.subspan(1); }
  const std::string& value() const override { return rest_.front(); }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::span<const std::string> rest_;
};

}  // namespace

void VocabularyOptions::Register(OptionSet& options) {
  options.Add("vocabulary-size", &most_pieces, 8, 1e6,
              "Most pieces in the vocabulary; a small corpus gets fewer");
  options.AddChoice("vocabulary-type", &type, {{"unigram", Type::kUnigram}, {"bpe", Type::kBpe}},
                    "SentencePiece's algorithm. unigram splits text made from a few templates into "
                    "letters");
}

std::string TrainVocabulary(const VocabularyText& text, const VocabularyOptions& options) {
  const int pieces = std::max(options.most_pieces, kFewestPiecesProvidedFor);
  const std::unordered_map<std::string, std::string> settings = {
      {"model_type", options.type == VocabularyOptions::Type::kBpe ? "bpe" : "unigram"},
      {"vocab_size", std::to_string(options.most_pieces)},
      {"input_format", "tsv"},
      {"seed_sentencepiece_size", std::to_string(kCandidatesPerPiece * pieces)},
      {"shrinking_factor", "0.5"},
      {"hard_vocab_limit", "false"},
      {"character_coverage", "1"},
      {"pad_id", std::to_string(kPadToken)},
      {"bos_id", std::to_string(kStartToken)},
      {"eos_id", std::to_string(kEndToken)},
      {"unk_id", std::to_string(kUnknownToken)},
      // The number of threads would change the order of sums, and so the pieces.
      {"num_threads", "1"},
      {"minloglevel", "3"}};
  const std::vector<std::string> lines = text.Lines(int64_t{kWordsPerPiece} * pieces);
  LineIterator iterator(lines);
  std::string bytes;
  const auto status = sentencepiece::SentencePieceTrainer::Train(settings, &iterator, &bytes);
  if (!status.ok()) {
    Fail("cannot make a vocabulary of {} pieces (--vocabulary-size): {}", options.most_pieces,
         status.message());
  }
  return bytes;
}

}  // namespace hone::commentary
