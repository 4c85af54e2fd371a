#pragma once

#include <memory>
#include <vector>

#include "base/random.h"
#include "commentary/comment.h"
#include "commentary/decoder_shape.h"
#include "optim/parameters.h"

namespace hone::commentary {

struct SamplingOptions {
  // At 0 the likeliest token is always taken.
  float top_p = 0.1F;
  float temperature = 1.5F;

  // --top-p and --temperature.
  void Register(OptionSet& options);
};

struct Prompt {
  Subject subject;
  // Decides this comment's draws, whatever else is in the batch.
  Random random;
};

// Writes comments a token at a time, with cached keys and values, for up to `capacity` moves at
// once.
class Sampler {
 public:
  Sampler(Device& device, const DecoderShape& shape, const Parameters& parameters,
          const SamplingOptions& options, int capacity);
  ~Sampler();

  // The tokens of each comment, without the end token: max_length at most, and never the pad or the
  // start token. It reads the weights as they are now, and waits for the device.
  std::vector<std::vector<int32_t>> Generate(const Matrix& encodings,
                                             std::span<const Prompt> prompts);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace hone::commentary
