#include "commentary/decoder_shape.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "base/threads.h"

namespace hone::commentary {
namespace {

void AddVector(Layout& layout, const std::string& name, int size) {
  layout.Add({.name = name, .shape = {size}, .decay = 0});
}

void AddNorm(Layout& layout, const std::string& name, int size) {
  AddVector(layout, name + "/gamma", size);
  AddVector(layout, name + "/beta", size);
}

// Glorot's rule, for each matrix of a stack on its own.
void DrawMatrices(const Segment& segment, Random random, std::span<float> values) {
  const double bound = std::sqrt(6.0 / (segment.shape.end()[-2] + segment.shape.back()));
  for (float& value : values) value = random.Uniform(-bound, bound);
}

}  // namespace

std::string LayerTensor(int layer, std::string_view part) {
  return fmt::format("{}layer_{}/{}", kDecoderPrefix, layer, part);
}

void DecoderShape::Register(OptionSet& options) {
  options.Add("layers", &layers, 1, 256, "Layers of the decoder");
  options.Add("width", &width, 1, 16384, "Width of the decoder and of its token embeddings");
  options.Add("heads", &heads, 1, 1024, "Attention heads, which share the width equally");
  options.Add("feed-forward", &feed_forward, 1, 65536, "Hidden units of each feed-forward layer");
  options.Add("max-length", &max_length, 2, 4096,
              "Tokens of the longest comment, the end token included");
}

void DecoderShape::Check() const {
  if (width % heads != 0) {
    FailUsage("--heads: expected a divisor of the width {}, found {}", width, heads);
  }
}

void DecoderShape::AddSegments(Layout& layout) const {
  layout.Add({.name = kEmbedding, .shape = {vocabulary, width}});
  for (int layer = 0; layer < layers; ++layer) {
    const auto name = [&](std::string_view part) { return LayerTensor(layer, part); };
    AddNorm(layout, name("self/norm"), width);
    layout.Add({.name = name("self/query_key_value"), .shape = {3, width, width}});
    layout.Add({.name = name("self/output"), .shape = {width, width}});
    AddNorm(layout, name("cross/norm"), width);
    layout.Add({.name = name("cross/query"), .shape = {width, width}});
    layout.Add({.name = name("cross/key_value"), .shape = {2, width, memory_width}});
    layout.Add({.name = name("cross/output"), .shape = {width, width}});
    AddNorm(layout, name("feed/norm"), width);
    layout.Add({.name = name("feed/hidden"), .shape = {feed_forward, width}});
    AddVector(layout, name("feed/hidden_bias"), feed_forward);
    layout.Add({.name = name("feed/output"), .shape = {width, feed_forward}});
    AddVector(layout, name("feed/output_bias"), width);
  }
  AddNorm(layout, kFinalNorm, width);
}

void DecoderShape::Initialise(Model& model, uint64_t seed) const {
  Layout layout;
  AddSegments(layout);
  ParallelFor(layout.segments().size(), [&](int64_t index) {
    const Segment& segment = layout.segments()[index];
    const std::span<float> values = model[segment.name];
    Random random(seed, segment.name);
    if (segment.name == kEmbedding) {
      for (float& value : values) value = random.Normal() / std::sqrt(width);
    } else if (segment.shape.size() > 1) {
      DrawMatrices(segment, random, values);
    } else {
      std::ranges::fill(values, segment.name.ends_with("/gamma") ? 1 : 0);
    }
  });
}

}  // namespace hone::commentary
