#include "speech/runner.h"

#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "base/log.h"

namespace hone::speech {
namespace {

constexpr size_t kMostQueued = 100;

void CheckNames(const kaldi::Example& example, const kaldi::Network& description) {
  for (const kaldi::NodeValues& values : example.values) {
    const int node = description.FindNode(values.name);
    using enum kaldi::Node::Kind;
    if (node >= 0 &&
        (description.nodes[node].kind == kInput || description.nodes[node].kind == kOutput)) {
      continue;
    }
    Fail("example {}: expected values for an input or an output of the model, found {}",
         example.key, Excerpt(values.name));
  }
}

}  // namespace

Runner::Runner(Device& device, const kaldi::Network& description, Parameters& parameters,
               Objective& objective, const NetworkOptions& options)
    : device_(device),
      description_(description),
      objective_(objective),
      network_(device, description, parameters, options) {}

Batch Runner::Load(const kaldi::Minibatch& minibatch, Pass pass, int64_t first_sequence) {
  CheckNames(minibatch.front(), description_);
  const Request request = objective_.Load(minibatch);
  const uint64_t network_shape = network_.Load(minibatch, request.outputs, pass, first_sequence);
  training_ = pass == Pass::kTraining;
  return {.shape = HashBytes(&network_shape, sizeof(network_shape), request.shape),
          .examples = network_.sequences(),
          .weight = request.frames,
          .name = "minibatch " + kaldi::NameOf(minibatch)};
}

void Runner::Run(double* sums) {
  network_.Forward();
  objective_.Run(network_, training_, sums);
  if (training_) network_.Backward();
}

Evaluation Scores::Means() const {
  if (frames == 0) return {std::vector<double>(sums.size())};
  Evaluation means = {sums, examples, frames};
  for (double& metric : means.metrics) metric /= frames;
  return means;
}

Scorer::Scorer(Runner& runner)
    : runner_(runner),
      sums_(runner.device(), runner.objective().metrics().size()),
      rows_(runner.device(), sums_.size() * kMostQueued),
      replayer_(runner.device().NewReplayer()) {}

void Scorer::Add(const kaldi::Minibatch& minibatch, Pass pass, double share) {
  Batch batch = runner_.Load(minibatch, pass);
  replayer_->Run(batch.shape, [&] {
    sums_.Zero();
    runner_.Run(sums_.data());
  });
  runner_.device().Copy(rows_.data() + queued_.size() * sums_.size(), sums_.data(), sums_.bytes());
  queued_.push_back({std::move(batch), share});
  if (queued_.size() == kMostQueued) Collect();
}

void Scorer::Collect() {
  const std::vector<double> rows = rows_.Download();
  scores_.sums.resize(sums_.size());
  for (size_t place = 0; place < queued_.size(); ++place) {
    const auto& [batch, share] = queued_[place];
    const auto sums = std::span(rows).subspan(place * sums_.size(), sums_.size());
    ++minibatches_;
    if (!std::isfinite(std::reduce(sums.begin(), sums.end()))) {
      Warn("Leaving out {}: its objective is not finite", batch.name);
      ++skipped_;
      continue;
    }
    for (size_t i = 0; i < sums.size(); ++i) scores_.sums[i] += share * sums[i];
    scores_.frames += share * batch.weight;
    scores_.examples += batch.examples;
  }
  queued_.clear();
}

Scores Scorer::Finish() {
  Collect();
  const double most_skipped = TaskTraits().most_skipped;
  if (skipped_ > most_skipped * minibatches_) {
    Fail("{} of {} minibatches were left out, which is over {:g}%", skipped_, minibatches_,
         100 * most_skipped);
  }
  minibatches_ = skipped_ = 0;
  return std::exchange(scores_, {});
}

Scores ScorePass(Runner& runner, kaldi::ExampleSource& source, Pass pass) {
  Scorer scorer(runner);
  for (kaldi::Minibatch minibatch; source.Next(minibatch);) scorer.Add(minibatch, pass);
  Scores scores = scorer.Finish();
  if (scores.frames == 0) FailWithoutFrames();
  return scores;
}

void FailWithoutFrames() { FailUsage("expected examples in the data, found no frames"); }

}  // namespace hone::speech
