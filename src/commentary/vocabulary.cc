#include "commentary/vocabulary.h"

#include <sentencepiece_processor.h>

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "commentary/tokens.h"

namespace hone::commentary {
namespace {

void Check(const sentencepiece::util::Status& status) {
  if (!status.ok()) Fail("the vocabulary is damaged: {}", status.message());
}

// A character map is a length, a trie of 32-bit units, and the replacements. A unit that is no
// leaf points to a block of 256 children, and may say that the first is a leaf: an offset in the
// replacements.
bool StaysInBounds(std::string_view map) {
  constexpr uint32_t kIsLeaf = 1U << 31;
  constexpr uint32_t kHasLeaf = 1 << 8;
  constexpr uint32_t kIsFar = 1 << 9;
  const auto word = [&](size_t index) {
    uint32_t value = 0;
    std::memcpy(&value, &map[index * sizeof value], sizeof value);
    return value;
  };
  if (map.size() < 8 || word(0) < 4 || word(0) > map.size() - 4) return map.empty();
  const uint32_t units = word(0) / 4;
  for (uint32_t index = 0; index < units; ++index) {
    const uint32_t unit = word(1 + index);
    if ((unit & kIsLeaf) != 0 && index > 0) continue;
    const uint32_t child = index ^ (unit >> 10 << ((unit & kIsFar) != 0 ? 8 : 0));
    if ((child | 255) >= units) return false;
    if ((unit & kHasLeaf) != 0 && (word(1 + child) & ~kIsLeaf) >= map.size() - 4 - word(0))
      return false;
  }
  return true;
}

// SentencePiece follows the offsets in these without a check.
bool HasSoundCharacterMaps(std::string_view bytes) {
  constexpr uint32_t kNormalizer = 3;
  constexpr uint32_t kDenormalizer = 5;
  constexpr uint32_t kCharacterMap = 2;
  constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;
  try {
    for (const uint32_t field : {kNormalizer, kDenormalizer}) {
      for (protozero::pbf_reader model(bytes.data(), bytes.size()); model.next(field, kBytes);) {
        for (protozero::pbf_reader spec = model.get_message(); spec.next(kCharacterMap, kBytes);) {
          const protozero::data_view map = spec.get_view();
          if (!StaysInBounds({map.data(), map.size()})) return false;
        }
      }
    }
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

}  // namespace

Vocabulary::Vocabulary(std::string_view bytes, const std::string& source)
    : processor_(std::make_unique<sentencepiece::SentencePieceProcessor>()) {
  if (!HasSoundCharacterMaps(bytes) || !processor_->LoadFromSerializedProto(bytes).ok()) {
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
