#include "commentary/sampler.h"

#include <numeric>

#include "base/error.h"
#include "commentary/logits.h"
#include "commentary/stack.h"
#include "commentary/tokens.h"

namespace hone::commentary {

void SamplingOptions::Register(OptionSet& options) {
  options.Add("top-p", &top_p, 0, 1,
              "Draw from the fewest likeliest tokens whose probabilities add up to more than this");
  options.Add("temperature", &temperature, 0.01, 1000, "Divides the logits before --top-p acts");
}

struct Sampler::Parts {
  using Texts = std::vector<std::vector<int32_t>>;

  Parts(Device& on, const DecoderShape& shape, const Parameters& parameters,
        const SamplingOptions& sampling, int capacity)
      : device(on),
        max_length(shape.max_length),
        options(sampling),
        weights(on, shape, parameters),
        embedding(weights.Find(kEmbedding, {})),
        stack({on, shape, weights, {}, capacity, capacity, /*mean_length=*/1, /*generates=*/true}),
        tokens(on, capacity),
        comments(on, capacity),
        logits(NewLogits(on, capacity, shape.vocabulary, ElementType::kFloat)),
        scores(NewLogits(on, capacity, shape.vocabulary, ElementType::kFloat)),
        drawn(on, capacity) {}

  // One row for each comment that goes on. Its memory and its cache stay where they were at first.
  Slice Send(std::span<const Prompt> prompts, const Texts& texts, const std::vector<int>& open) {
    const std::span<PackedToken> next = tokens.Acquire();
    const std::span<PackedComment> packed = comments.Acquire();
    const auto count = static_cast<int>(open.size());
    for (int row = 0; row < count; ++row) {
      const int index = open[row];
      const auto position = static_cast<int32_t>(texts[index].size());
      next[row] = {.input = position == 0 ? kPadToken : texts[index].back(),
                   .position = position,
                   .noise = static_cast<uint32_t>(prompts[index].random.Bits(position))};
      packed[row] = {prompts[index].subject, index, row, 1, index * max_length, position + 1};
    }
    tokens.Send(count);
    comments.Send(count);
    return {tokens.device_data(), comments.device_data(), count, count};
  }

  std::vector<int32_t> Draw(const Slice& slice) {
    const Matrix own = logits.Rows(0, slice.rows);
    embedding.Apply(device, stack.Forward(slice, 0), own);
    return DrawTokens(device, options, slice.tokens, own, scores, drawn);
  }

  Device& device;
  int max_length;
  SamplingOptions options;
  DecoderWeights weights;
  Weight embedding;
  Stack stack;
  Feed<PackedToken> tokens;
  Feed<PackedComment> comments;
  MatrixBuffer logits;
  MatrixBuffer scores;
  Buffer<int32_t> drawn;
};

Sampler::Sampler(Device& device, const DecoderShape& shape, const Parameters& parameters,
                 const SamplingOptions& options, int capacity)
    : parts_(std::make_unique<Parts>(device, shape, parameters, options, capacity)) {}

Sampler::~Sampler() = default;

std::vector<std::vector<int32_t>> Sampler::Generate(const Matrix& encodings,
                                                    std::span<const Prompt> prompts) {
  if (prompts.size() > parts_->drawn.size()) {
    Fail("expected at most {} moves, found {}", parts_->drawn.size(), prompts.size());
  }
  parts_->weights.Renew();
  Parts::Texts texts(prompts.size());
  std::vector<int> open(prompts.size());
  std::iota(open.begin(), open.end(), 0);
  for (int position = 0; position < parts_->max_length && !open.empty(); ++position) {
    const Slice slice = parts_->Send(prompts, texts, open);
    if (position == 0) parts_->stack.Remember(slice, encodings);
    const std::vector<int32_t> drawn = parts_->Draw(slice);
    for (size_t row = 0; row < open.size(); ++row) {
      if (drawn[row] != kEndToken) texts[open[row]].push_back(drawn[row]);
    }
    std::erase_if(open, [&](int index) { return std::ssize(texts[index]) == position; });
  }
  return texts;
}

}  // namespace hone::commentary
