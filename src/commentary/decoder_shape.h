#pragma once

#include <string>

#include "commentary/comment.h"
#include "nnet/model.h"

namespace hone::commentary {

// The names of tensors. All begin with kDecoderPrefix, and matrices lie [outputs][inputs].
inline const std::string kDecoderPrefix = "decoder/";
inline const std::string kEmbedding = kDecoderPrefix + "embedding";
inline const std::string kFinalNorm = kDecoderPrefix + "norm";
// Such as decoder/layer_0/self/output.
std::string LayerTensor(int layer, std::string_view part);

struct DecoderShape {
  int layers = 6;
  int width = 512;
  int heads = 8;
  int feed_forward = 2048;
  int vocabulary = 8000;
  // In tokens, the end token included.
  int max_length = 128;
  // The width of the tower's output.
  int memory_width = 256;

  int head_size() const { return width / heads; }

  // --layers, --width, --heads, --feed-forward and --max-length. The other two sizes are those of
  // the vocabulary and the tower.
  void Register(OptionSet& options);
  // Throws a UsageError unless the sizes fit together.
  void Check() const;

  // Matrices have decay 1, and biases and norms 0.
  void AddSegments(Layout& layout) const;
  // Fills those tensors of a model that are the decoder's.
  void Initialise(Model& model, uint64_t seed) const;
};

}  // namespace hone::commentary
