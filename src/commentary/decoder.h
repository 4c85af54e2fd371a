#pragma once

#include <memory>

#include "base/random.h"
#include "commentary/comment.h"
#include "commentary/decoder_shape.h"
#include "optim/parameters.h"

namespace hone::commentary {

// For TaskTraits::gradient_scale.
inline constexpr float kGradientScale = 16;

// Places in an array of sums over tokens.
struct Metric {
  enum : int { kLoss, kAccuracy, kCount };
};

struct DecoderOptions {
  float dropout = 0.2F;
  float label_smoothing = 0.1F;
  // These two bound memory, and change results only through rounding. The second counts the
  // gradients that a CPU's threads keep for themselves.
  int64_t most_logits = int64_t{1} << 28;
  int64_t most_copied_gradients = int64_t{1} << 27;
  // Of a comment, in tokens. It chooses how a CPU attends to the memory, which is again rounding.
  double mean_length = 1;

  // --dropout and --label-smoothing.
  void Register(OptionSet& options);
  // --label-smoothing alone.
  void RegisterLoss(OptionSet& options);
};

// Batch::shape and Batch::weight.
struct SentComments {
  uint64_t shape = 0;
  int64_t tokens = 0;
};

// The decoder in training, for batches of up to `most_comments` comments that hold up to
// `most_tokens` tokens together. Its memory grows with both.
class Decoder {
 public:
  // `parameters` may hold other tensors too. Step calls FinishedFrom, so it must come after
  // whatever adds to the gradients of later ones. Without gradients it can only Evaluate, and takes
  // far less memory.
  Decoder(Device& device, const DecoderShape& shape, const Parameters& parameters,
          const DecoderOptions& options, int most_comments, int64_t most_tokens);
  ~Decoder();

  // Queues the upload of one comment at least, and is not to be replayed. `dropout` decides the
  // masks of a Step on this batch, so each step needs another: Random(seed, "dropout").Fork(step).
  // A share of a batch gets the masks that it has in the whole, where it begins at `first_index`.
  SentComments Send(std::span<const Comment> comments, const Random& dropout,
                    int64_t first_index = 0);

  // These two work on the batch last sent, with the weights as they are then. They only queue work,
  // and can be replayed while `encodings` stays at one address. `metrics` is in device memory.

  // Adds kGradientScale times the gradients of the summed loss.
  void Step(const Matrix& encodings, double* metrics);
  // Without dropout. It leaves the gradients alone.
  void Evaluate(const Matrix& encodings, double* metrics);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace hone::commentary
