#pragma once

// Runs a SequenceProblem on a device, through a Replayer as a trainer does.

#include <algorithm>
#include <cmath>

#include "compute/buffer.h"
#include "speech/plain_criterion.h"

namespace hone::testing {

// An output on the device, with a gradient that is full of NaNs until it is written.
struct DeviceOutput {
  DeviceOutput(Device& device, const std::vector<float>& output, int width) {
    if (output.empty()) return;
    values = Buffer<float>(device, output);
    gradient = Buffer<float>(device, std::vector<float>(output.size(), NAN));
    const int64_t rows = std::ssize(output) / width;
    view = {Matrix::Of(values.data(), rows, width), Matrix::Of(gradient.data(), rows, width)};
  }

  std::vector<double> Gradient() const {
    if (!view.gradient) return {};
    const std::vector<float> floats = gradient.Download();
    return {floats.begin(), floats.end()};
  }

  Buffer<float> values;
  Buffer<float> gradient;
  speech::ScoredOutput view;
};

class CriterionRig {
 public:
  CriterionRig(Device& device, const SequenceProblem& problem)
      : width_(problem.transitions.pdf_count()),
        criterion_(device, problem.transitions, problem.priors, problem.options),
        output_(device, problem.output, width_),
        xent_(device, problem.xent, width_),
        sums_(device, speech::SequenceSums::kCount),
        replayer_(device.NewReplayer()) {}

  void DropGradients() { output_.view.gradient = xent_.view.gradient = {}; }
  uint64_t shape() const { return shape_; }

  // The sums go on from those of earlier steps.
  SequenceAnswer Step(const kaldi::Minibatch& minibatch) {
    shape_ = criterion_.Load(minibatch, 0, width_);
    replayer_->Run(shape_, [&] { criterion_.Run(output_.view, xent_.view, sums_.data()); });
    SequenceAnswer answer = {.gradient = output_.Gradient(), .xent_gradient = xent_.Gradient()};
    std::ranges::copy(sums_.Download(), answer.sums.begin());
    return answer;
  }

 private:
  int width_;
  speech::SequenceCriterion criterion_;
  DeviceOutput output_;
  DeviceOutput xent_;
  Buffer<double> sums_;
  std::unique_ptr<Replayer> replayer_;
  uint64_t shape_ = 0;
};

}  // namespace hone::testing
