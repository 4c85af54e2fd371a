#pragma once

// A commentary model: the decoder's weights, and two tensors of bytes. `tower` is the file of a
// policy model and `vocabulary` that of a SentencePiece model, so neither is trained or averaged.

#include <string>

#include "commentary/decoder_shape.h"
#include "commentary/vocabulary.h"

namespace hone::commentary {

inline constexpr std::string_view kKindName = "commentary";

// The options of nnet-init.
struct Architecture {
  void Register(OptionSet& options);
  // The files that the options name.
  std::vector<std::string> Inputs() const;

  DecoderShape decoder;
  std::string tower;
  std::string vocabulary;
};

Model NewModel(const Architecture& architecture, uint64_t seed);

// All of a model but the decoder's weights.
struct Commentator {
  explicit Commentator(const Model& model);

  Layout layout() const;

  DecoderShape shape;
  Model tower;
  Vocabulary vocabulary;
  // Of the tower and the vocabulary.
  uint64_t fingerprint = 0;
};

}  // namespace hone::commentary
