#include "speech/sequence_objective.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/values.h"
#include "compute/map.h"

namespace hone::speech {
namespace {

constexpr std::string_view kMainOutput = "output";

// 0 if there is no such output.
int WidthOfOutput(const kaldi::Network& network, std::string_view name) {
  const int node = network.FindNode(name);
  const bool found = node >= 0 && network.nodes[node].kind == kaldi::Node::Kind::kOutput;
  return found ? network.nodes[node].dim : 0;
}

std::string WhatXentLacks(const SupervisedOutput& output) {
  return fmt::format(
      "--xent-regularize expects the model to have an output {} of width {}, found {}",
      output.xent_name(), output.width,
      output.xent_width == 0 ? "none" : FormatValue(output.xent_width));
}

}  // namespace

std::vector<SupervisedOutput> SupervisedOutputsOf(const kaldi::AcousticModel& model,
                                                  const SequenceOptions& options) {
  const bool uses_xent = options.xent_regularize != 0;
  std::vector<SupervisedOutput> outputs;
  for (const kaldi::Node& node : model.network.nodes) {
    if (node.kind != kaldi::Node::Kind::kOutput) continue;
    if (uses_xent && node.name.ends_with("-xent")) continue;
    SupervisedOutput& output = outputs.emplace_back(node.name, node.dim);
    if (uses_xent) output.xent_width = WidthOfOutput(model.network, output.xent_name());
  }
  if (outputs.empty()) Fail("expected the model to have an output to supervise, found none");
  std::ranges::stable_partition(outputs, [](const auto& one) { return one.name == kMainOutput; });
  if (uses_xent && outputs.front().xent_width != outputs.front().width) {
    Fail("{}", WhatXentLacks(outputs.front()));
  }
  return outputs;
}

SequenceObjective::SequenceObjective(Device& device, const kaldi::AcousticModel& model,
                                     const SequenceOptions& options)
    : device_(device),
      xent_factor_(options.xent_regularize),
      outputs_(SupervisedOutputsOf(model, options)),
      criteria_(outputs_.size()),
      frames_(device, outputs_.size()) {
  for (std::unique_ptr<SequenceCriterion>& criterion : criteria_) {
    criterion =
        std::make_unique<SequenceCriterion>(device, *model.transitions, model.priors, options);
  }
}

std::vector<std::string> SequenceObjective::metrics() const {
  constexpr const char* kNames[OutputSums::kSize] = {
      "objective",      "l2 term",       "xent objective",  "num+den count",
      "posterior mass", "MMI numerator", "share of frames", "unweighted frames"};
  std::vector<std::string> tags = {"loss/overall loss"};
  for (const SupervisedOutput& output : outputs_) {
    for (const char* name : kNames) tags.push_back(fmt::format("{}/{}", output.name, name));
  }
  return tags;
}

int SequenceObjective::Find(const kaldi::Example& example, const std::string& name) const {
  const auto found = std::ranges::find(outputs_, name, &SupervisedOutput::name);
  if (found == outputs_.end()) {
    Fail("example {}: expected supervision for an output of the model, such as {}, found {}",
         example.key, outputs_.front().name, Excerpt(name));
  }
  if (xent_factor_ != 0 && found->xent_width != found->width) {
    Fail("example {}: {}", example.key, WhatXentLacks(*found));
  }
  return static_cast<int>(found - outputs_.begin());
}

Request SequenceObjective::Load(const kaldi::Minibatch& minibatch) {
  const kaldi::Example& first = minibatch.front();
  if (first.supervision.empty()) {
    Fail("example {}: expected a discriminative example, found a plain one, which nnet-train takes",
         first.key);
  }
  Request request;
  std::vector<FrameCount> frames(outputs_.size());
  loaded_.clear();
  for (const kaldi::Supervision& supervision : first.supervision) {
    const int place = Find(first, supervision.name);
    const SupervisedOutput& output = outputs_[place];
    std::vector<int32_t> times(supervision.frames);
    for (size_t frame = 0; frame < times.size(); ++frame) {
      times[frame] = supervision.indexes[frame * supervision.sequences].t;
    }
    const uint64_t shape = criteria_[place]->Load(minibatch, loaded_.size(), output.width);
    loaded_.push_back(place);
    frames[place] = {criteria_[place]->weighted_frames(),
                     static_cast<double>(supervision.indexes.size() * minibatch.size())};
    request.frames += frames[place].weighted;
    request.shape = HashBytes(&shape, sizeof(shape), request.shape);
    request.outputs.push_back({output.name, times});
    if (xent_factor_ != 0) request.outputs.push_back({output.xent_name(), times});
  }
  std::ranges::copy(frames, frames_.Acquire().begin());
  frames_.Send(frames.size());
  return request;
}

void SequenceObjective::Run(const Network& network, bool with_gradients, double* sums) {
  int next = 0;
  const auto take = [&] {
    const int wanted = next++;
    return ScoredOutput{network.Output(wanted),
                        with_gradients ? network.OutputGradient(wanted) : Matrix()};
  };
  for (const int place : loaded_) {
    const ScoredOutput output = take();
    const ScoredOutput xent = xent_factor_ != 0 ? take() : ScoredOutput();
    criteria_[place]->Run(output, xent, sums + OutputSums::PlaceOf(place));
  }
  const auto outputs = static_cast<int>(outputs_.size());
  ForEach(device_, 1, SequenceLossOp{frames_.device_data(), outputs, xent_factor_, sums});
}

}  // namespace hone::speech
