#include "train/gradient_server.h"

#include "cluster/poll.h"
#include "compute/cpu/cpu_device.h"

namespace hone {
namespace {

using enum Cluster::Channel;

// PaddlePaddle drops a gradient that, counting its own step, is 1.5 steps for each worker behind.
int64_t DefaultMaxStaleness(int workers) { return 3 * workers / 2 - 2; }

std::span<std::byte> BytesOf(const Buffer<float>& buffer) {
  return std::as_writable_bytes(std::span(buffer.data(), buffer.size()));
}

// Some rules keep a copy of the starting weights.
Parameters CopyOnto(Device& host, const StepperInputs& run) {
  Parameters copy(host, run.parameters.layout);
  run.device.Download(copy.weights.data(), run.parameters.weights.data(), copy.weights.bytes());
  return copy;
}

}  // namespace

GradientServer::GradientServer(const StepperInputs& run)
    : cluster_(*run.cluster),
      max_staleness_(
          run.options.cluster.max_staleness.value_or(DefaultMaxStaleness(cluster_.size()))),
      host_(cpu::NewDevice()),
      model_(CopyOnto(*host_, run)),
      updater_(run, *host_, model_),
      sums_(run.task.traits().metrics.size()),
      applied_of_ranks_(cluster_.size()) {}

GradientServer::~GradientServer() {
  abandoned_ = true;
  Wait();
}

void GradientServer::Start(int64_t step, std::span<const float> weights) {
  model_.weights.Upload(weights);
  step_ = step;
  meet_at_ = INT64_MAX;
  thread_ = std::thread(&GradientServer::Serve, this);
}

void GradientServer::Wait() {
  if (thread_.joinable()) thread_.join();
}

std::optional<int> GradientServer::AwaitWorker() {
  std::optional<int> worker;
  PollUntil([&] { return abandoned_ || (worker = cluster_.NextSender(kToServer)); });
  return worker;
}

void GradientServer::Serve() {
  std::vector<int> exhausted;
  for (int working = cluster_.size(); working > 0;) {
    const std::optional<int> worker = AwaitWorker();
    if (!worker) return;
    Offer offer;
    cluster_.Receive(*worker, kToServer, std::as_writable_bytes(std::span(&offer, 1)));
    if (offer.exhausted) {
      exhausted.push_back(*worker);
      --working;
      continue;
    }
    const Answer answer = Consider(*worker, offer);
    Reply(*worker, answer);
    if (answer.meets) --working;
  }
  const bool finished = std::ssize(exhausted) == cluster_.size();
  for (const int worker : exhausted) {
    Reply(worker, {.step = step_, .meets = true, .finished = finished});
  }
}

// A meeting is always set after every step that a worker has been told of, so none passes it by.
Answer GradientServer::Consider(int worker, const Offer& offer) {
  meet_at_ = std::min(meet_at_, std::max(offer.meet_at, step_ + 1));
  Answer answer;
  if (offer.examples > 0) {
    cluster_.Receive(worker, kToServer, std::as_writable_bytes(std::span(sums_)));
    cluster_.Receive(worker, kToServer, BytesOf(model_.gradients));
    if (step_ == meet_at_) {
      answer.returned = true;
    } else if (step_ - offer.based_on > max_staleness_) {
      ++counts_.dropped;
    } else {
      answer.update = Apply(worker, offer);
    }
  }
  answer.step = step_;
  answer.meets = step_ == meet_at_;
  return answer;
}

UpdateOutcome GradientServer::Apply(int worker, const Offer& offer) {
  const int64_t missed = step_ - offer.based_on;
  ++counts_.applied;
  ++applied_of_ranks_[worker];
  counts_.missed += missed;
  counts_.most_missed = std::max(counts_.most_missed, missed);

  const std::lock_guard lock(mutex_);
  StepResult& result = results_.emplace_back();
  result.batch = {0, offer.examples, offer.weight, fmt::format("from rank {}", worker)};
  result.sums = sums_;
  result.rate = updater_.Begin(step_, offer.weight);
  updater_.optimizer().Update(sums_.data(), &result.gradient_squares);
  updater_.AddToAverage();
  updater_.End();
  result.step = ++step_;
  result.update = *updater_.optimizer().outcome();
  return result.update;
}

void GradientServer::Reply(int worker, const Answer& answer) {
  cluster_.Send(worker, kToWorker, std::as_bytes(std::span(&answer, 1)));
  if (answer.meets) return;
  const std::lock_guard lock(mutex_);
  cluster_.Send(worker, kToWorker, BytesOf(model_.weights));
}

void GradientServer::AddChange(const float* before, const float* after) {
  const std::lock_guard lock(mutex_);
  float* weights = model_.weights.data();
  for (size_t i = 0; i < model_.weights.size(); ++i) weights[i] += after[i] - before[i];
}

std::vector<StepResult> GradientServer::TakeResults(int64_t last_step) {
  const std::lock_guard lock(mutex_);
  std::vector<StepResult> taken;
  for (; !results_.empty() && results_.front().step <= last_step; results_.pop_front()) {
    taken.push_back(std::move(results_.front()));
  }
  return taken;
}

}  // namespace hone
