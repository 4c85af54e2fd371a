#pragma once

// MMI, boosted MMI, MPFE and sMBR over lattices, with the regularisers of Kaldi's trainer.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compute/device.h"
#include "kaldi/example.h"
#include "kaldi/transition_model.h"

namespace hone {
class OptionSet;
}  // namespace hone

namespace hone::speech {

enum class Criterion { kMmi, kMpfe, kSmbr };

// As --criterion spells it.
std::string NameOf(Criterion criterion);

// Kaldi's recipe passes all of these whatever the criterion, so none is refused for not acting.
struct SequenceOptions {
  Criterion criterion = Criterion::kSmbr;
  float acoustic_scale = 0.1F;
  float boost = 0;
  bool drop_frames = false;
  bool one_silence_class = false;
  std::vector<int> silence_phones;
  float l2_regularize = 0;
  float xent_regularize = 0;
  bool apply_derivative_weights = true;

  void Register(OptionSet& options);
};

// Places among the sums of a step. Each is over all frames, times the examples' weights.
struct SequenceSums {
  // To be maximised, without the regularisers.
  static constexpr int kObjective = 0;
  // Negative, and with its factor.
  static constexpr int kL2Term = 1;
  // Without its factor.
  static constexpr int kXentObjective = 2;
  // The trainer's "num+den count": the absolute values of the criterion's gradient.
  static constexpr int kGradientMass = 3;
  // The diagnostic tool's: the same, but for MMI only the reference's half.
  static constexpr int kPosteriorMass = 4;
  // The reference's share of MMI's objective.
  static constexpr int kNumerator = 5;
  static constexpr int kCount = 6;
};

// An output of the network, contiguous and with the rows of a Grid, and the place for the gradient
// of the loss by it. Evaluation leaves `gradient` empty.
struct ScoredOutput {
  Matrix values = {};
  Matrix gradient = {};
};

// The criterion of one supervised output. A step is Load, then Run, which may be replayed.
class SequenceCriterion {
 public:
  // `priors` are probabilities, one for each pdf, or empty. Fails if one is not positive, or if a
  // silence phone is not among the model's.
  SequenceCriterion(Device& device, const kaldi::TransitionModel& transitions,
                    std::span<const float> priors, const SequenceOptions& options);
  ~SequenceCriterion();

  // Checks supervision[place] of every example, and queues its upload. `width` is that of the
  // output. Fails, naming the example, on what does not fit the model or is no lattice of that many
  // frames. Returns a number that is the same only when Run will queue the same work on the same
  // buffers, given the same matrices.
  uint64_t Load(const kaldi::Minibatch& minibatch, int place, int width);
  // The frames that were loaded last, times their weights: what the sums are over.
  double weighted_frames() const;

  // Writes the whole gradients of the loss, which is minus the regularised objective, and adds to
  // the SequenceSums::kCount doubles at `sums` on the device. As in Kaldi, the gradient leaves out
  // the factor of the acoustic scale. `xent` is the "-xent" output, as wide as the other, or empty
  // if there is no such regulariser.
  //
  // The objective is not finite if an output is not, or if a sequence has no complete path. The
  // gradients then mean nothing.
  void Run(const ScoredOutput& output, const ScoredOutput& xent, double* sums);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone::speech
