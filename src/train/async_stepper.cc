#include <algorithm>
#include <numeric>

#include "base/log.h"
#include "optim/saved_state.h"
#include "train/agreement.h"
#include "train/gradient_server.h"
#include "train/host_view.h"

namespace hone {
namespace {

using enum Cluster::Channel;

constexpr int kServer = 0;
// With fewer steps for each rank, their shares say little.
constexpr int64_t kFewestStepsToJudge = 20;

// Others do not take over a rank's data, but go on to their own shares of the next pass.
void WarnOfIdleRank(const std::vector<int64_t>& applied) {
  const int64_t total = std::reduce(applied.begin(), applied.end());
  const int64_t due = total / std::ssize(applied);
  const auto fewest = std::ranges::min_element(applied);
  if (due < kFewestStepsToJudge || 2 * *fewest >= due) return;
  Warn(
      "Rank {} gave only {} of the {} applied gradients, so most of its share of the data went "
      "unused. Without --async all of it would count",
      fewest - applied.begin(), *fewest, total);
}

// Every rank, the leader too, works at its own pace: it offers the server a gradient, and gets the
// newest weights. A step is one update by the server, of which a rank may learn many at once. At a
// milestone the ranks meet, so that the loop finds them as it would synchronous ones.
class AsyncStepper : public Stepper {
 public:
  explicit AsyncStepper(const StepperInputs& inputs)
      : in_(inputs),
        cluster_(*in_.cluster),
        server_(cluster_.leads() ? std::make_unique<GradientServer>(in_) : nullptr),
        publishes_(OnAnyRank(cluster_, server_ && server_->updater().publishes())),
        sums_(in_.device, in_.task.traits().metrics.size()),
        outcome_(in_.device, 1),
        replayer_(in_.device.NewReplayer()),
        gradients_(in_.parameters.layout.size()),
        weights_(in_.parameters.layout.size()) {
    if (!server_) return;
    Log("The ranks work asynchronously, so this run cannot be repeated exactly. A gradient that "
        "has missed more than {} updates is dropped",
        server_->max_staleness());
  }

  Outcome Step(int64_t done) override {
    if (!apart_) Part(done);
    while (answer_.step == done && !answer_.meets) Work(done);
    const bool taken = answer_.step > done;
    step_ = done + (taken ? 1 : 0);
    if (answer_.meets && answer_.step == step_ && !(taken && answer_.finished)) Meet();
    return taken ? Outcome::kTaken : Outcome::kNothingLeft;
  }

  std::vector<StepResult> Collect() override {
    if (!server_) return {};
    std::vector<StepResult> results = server_->TakeResults(step_);
    for (const StepResult& result : results) in_.task.Report(result);
    return results;
  }

  bool apart() const override { return apart_; }
  void AskToMeet() override { asks_to_meet_ = true; }

  void Observe(double loss) override {
    if (server_) server_->updater().Observe(loss);
  }
  bool publishes() const override { return publishes_; }

  void Publish() override {
    if (!publishes_) return;
    if (server_) {
      in_.device.Download(server_->weights().data(), in_.parameters.weights.data(),
                          server_->weights().bytes());
      server_->updater().Publish();
    }
    TakeServersWeights();
    in_.task.Refresh();
  }

  // The slowest rank's cursor: it is better to repeat data than to miss it.
  void Settle(std::string& cursor) override {
    std::vector<double> batches(cluster_.size());
    batches[cluster_.rank()] = static_cast<double>(batches_);
    cluster_.Sum(batches);
    cursor = cluster_.Gather(cursor)[std::ranges::min_element(batches) - batches.begin()];
  }

  void List(SavedState& state) override {
    if (!server_) return;
    server_->updater().List(state);
    StalenessCounts& counts = server_->counts();
    state.Add("applied-gradients", &counts.applied);
    state.Add("dropped-gradients", &counts.dropped);
    state.Add("missed-updates", &counts.missed);
    state.Add("most-missed-updates", &counts.most_missed);
  }

  void LogSummary() const override {
    if (!server_) return;
    const StalenessCounts& counts = server_->counts();
    const double mean = 1.0 * counts.missed / std::max<int64_t>(counts.applied, 1);
    Log("Applied {} gradients, which had missed {:.3g} updates on average and {} at most; dropped "
        "{} that had missed more than {}",
        counts.applied, mean, counts.most_missed, counts.dropped, server_->max_staleness());
    WarnOfIdleRank(server_->applied_of_ranks());
    LogForScripts("mean-staleness", mean);
    LogForScripts("dropped-gradients", counts.dropped);
  }

 private:
  void Part(int64_t step) {
    apart_ = true;
    asks_to_meet_ = false;
    answer_ = {.step = step};
    if (server_) server_->Start(step, in_.parameters.weights.Download());
  }

  void Meet() {
    if (server_) server_->Wait();
    TakeServersWeights();
    apart_ = false;
  }

  void TakeServersWeights() {
    if (server_) weights_ = server_->weights().Download();
    cluster_.Broadcast(std::as_writable_bytes(std::span(weights_)));
    in_.parameters.weights.Upload(weights_);
    in_.task.AfterUpdate();
  }

  void Work(int64_t done) {
    const bool is_fresh = !returned_;
    if (is_fresh) ComputeGradient(done);
    offer_.meet_at = asks_to_meet_ ? done + 1 : in_.plan.NextMilestone(done);
    cluster_.Send(kServer, kToServer, std::as_bytes(std::span(&offer_, 1)));
    if (offer_.examples > 0) {
      cluster_.Send(kServer, kToServer, std::as_bytes(std::span(metrics_)));
      cluster_.Send(kServer, kToServer, std::as_bytes(std::span(gradients_)));
    }
    cluster_.Receive(kServer, kToWorker, std::as_writable_bytes(std::span(&answer_, 1)));
    returned_ = answer_.returned;
    if (answer_.meets) {
      if (server_) weights_ = in_.parameters.weights.Download();
    } else {
      cluster_.Receive(kServer, kToWorker, std::as_writable_bytes(std::span(weights_)));
      in_.parameters.weights.Upload(weights_);
    }
    Commit(is_fresh && offer_.examples > 0);
  }

  void ComputeGradient(int64_t done) {
    if (offer_.exhausted) return;
    const Batch batch =
        in_.task.NextBatch(in_.plan.batch_of_all_ranks, in_.plan.ProgressAfter(done));
    offer_ = {.based_on = done,
              .examples = batch.examples,
              .weight = batch.weight,
              .exhausted = batch.examples == 0 && in_.plan.open_ended};
    ++batches_;
    if (batch.examples == 0) return;
    replayer_->Run(batch.shape, [&] { in_.task.Step(sums_.data()); });
    metrics_ = sums_.Download();
    const Buffer<float>& gradients = in_.parameters.gradients;
    in_.device.Download(gradients_.data(), gradients.data(), gradients.bytes());
    gradients.Zero();
    sums_.Zero();
  }

  // The server has no task, so it is told what the leader's changes in `weights_`: the statistics
  // of batch norm, and constraints.
  void Commit(bool has_batch) {
    if (has_batch) {
      outcome_.Upload(std::span(&answer_.update, 1));
      in_.task.Commit(outcome_.data());
    }
    in_.task.AfterUpdate();
    if (!server_) return;
    const HostView changed(in_.device, in_.parameters.weights);
    server_->AddChange(weights_.data(), static_cast<const float*>(changed.data()));
  }

  StepperInputs in_;
  Cluster& cluster_;
  std::unique_ptr<GradientServer> server_;
  bool publishes_;
  Buffer<double> sums_;
  Buffer<UpdateOutcome> outcome_;
  std::unique_ptr<Replayer> replayer_;

  Offer offer_;
  std::vector<double> metrics_;
  std::vector<float> gradients_;
  // The server did not take that offer, so it is made again.
  bool returned_ = false;
  Answer answer_;
  std::vector<float> weights_;

  int64_t step_ = 0;
  int64_t batches_ = 0;
  bool apart_ = false;
  bool asks_to_meet_ = false;
};

}  // namespace

std::unique_ptr<Stepper> NewAsyncStepper(const StepperInputs& inputs) {
  return std::make_unique<AsyncStepper>(inputs);
}

}  // namespace hone
