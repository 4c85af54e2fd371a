#pragma once

#include <map>
#include <memory>
#include <span>

#include "speech/objective.h"

namespace hone::speech {

// The objective of plain examples, over all the outputs that they have targets for: the product of
// output and targets, which after a log-softmax is cross-entropy, or half the squared error.
class FrameObjective : public Objective {
 public:
  // `description` must outlive this.
  FrameObjective(Device& device, const kaldi::Network& description);
  ~FrameObjective() override;

  std::vector<std::string> metrics() const override;
  Request Load(const kaldi::Minibatch& minibatch) override;
  void Run(const Network& network, bool with_gradients, double* sums) override;

 private:
  class Targets;

  Device& device_;
  const kaldi::Network& description_;
  // By the place of the output node.
  std::map<int, std::unique_ptr<Targets>> targets_;
  std::vector<Targets*> loaded_;
};

// Adds the targets of one output to `counts`, which is as wide. FrameObjective has checked them.
void CountTargets(const kaldi::Minibatch& minibatch, std::string_view output,
                  std::span<double> counts);

}  // namespace hone::speech
