#include "commentary/vocabulary.h"

#include <sentencepiece_processor.h>

#include <algorithm>

#include "base/error.h"
#include "commentary/tokens.h"

namespace hone::commentary {
namespace {

void Check(const sentencepiece::util::Status& status) {
  if (!status.ok()) Fail("the vocabulary is damaged: {}", status.message());
}

}  // namespace

Vocabulary::Vocabulary(std::string_view bytes, const std::string& source)
    : processor_(std::make_unique<sentencepiece::SentencePieceProcessor>()) {
  if (!processor_->LoadFromSerializedProto(bytes).ok()) {
    Fail("{}: expected a SentencePiece model, such as the tokenizer.model of commentary-prepare",
         source);
  }
  const auto& found = *processor_;
  if (found.pad_id() != kPadToken || found.eos_id() != kEndToken ||
      found.unk_id() != kUnknownToken) {
    Fail("{}: expected pad_id {}, eos_id {} and unk_id {}, found {}, {} and {}", source, kPadToken,
         kEndToken, kUnknownToken, found.pad_id(), found.eos_id(), found.unk_id());
  }
}

Vocabulary::~Vocabulary() = default;

int Vocabulary::size() const { return processor_->GetPieceSize(); }

std::vector<int32_t> Vocabulary::Encode(std::string_view text, int most) const {
  std::vector<int32_t> tokens;
  Check(processor_->Encode(text, &tokens));
  tokens.resize(std::min<size_t>(tokens.size(), most - 1));
  tokens.push_back(kEndToken);
  return tokens;
}

std::string Vocabulary::Decode(std::span<const int32_t> tokens) const {
  std::string text;
  Check(processor_->Decode(std::vector<int>(tokens.begin(), tokens.end()), &text));
  return text;
}

}  // namespace hone::commentary
