#pragma once

#include <memory>
#include <span>

#include "kaldi/acoustic_model.h"
#include "speech/objective.h"
#include "speech/objective_kernels.h"
#include "speech/sequence_criterion.h"

namespace hone::speech {

// An output that examples may supervise.
struct SupervisedOutput {
  std::string name;
  int width = 0;
  // That of the output NAME-xent, if it is to regularise this one; else 0.
  int xent_width = 0;

  std::string xent_name() const { return name + "-xent"; }
};

// "output" comes first. Fails if the model cannot be trained or scored with these options.
std::vector<SupervisedOutput> SupervisedOutputsOf(const kaldi::AcousticModel& model,
                                                  const SequenceOptions& options);

// The objective of discriminative examples. Its sums are the loss, then OutputSums for each of
// SupervisedOutputsOf.
class SequenceObjective : public Objective {
 public:
  SequenceObjective(Device& device, const kaldi::AcousticModel& model,
                    const SequenceOptions& options);

  std::vector<std::string> metrics() const override;
  Request Load(const kaldi::Minibatch& minibatch) override;
  void Run(const Network& network, bool with_gradients, double* sums) override;

 private:
  int Find(const kaldi::Example& example, const std::string& name) const;

  Device& device_;
  float xent_factor_;
  std::vector<SupervisedOutput> outputs_;
  std::vector<std::unique_ptr<SequenceCriterion>> criteria_;
  Feed<FrameCount> frames_;
  // Places in outputs_, in the order of the minibatch.
  std::vector<int> loaded_;
};

}  // namespace hone::speech
