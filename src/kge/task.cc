#include "kge/task.h"

#include <algorithm>
#include <numeric>

#include "base/option_values.h"
#include "base/signals.h"
#include "train/cursor.h"

namespace hone::kge {
namespace {

std::vector<int32_t> Shuffled(int64_t examples, uint64_t seed, int64_t epoch) {
  std::vector<int32_t> order(examples);
  std::iota(order.begin(), order.end(), 0);
  Random(seed, "example order").Fork(epoch).Shuffle(std::span(order));
  return order;
}

std::span<const int32_t> BatchAt(std::span<const int32_t> order, int64_t position, int64_t size) {
  return order.subspan(position, std::min(size, std::ssize(order) - position));
}

}  // namespace

void ValidationOptions::Register(OptionSet& options) {
  options.Add("validation-queries", &queries,
              "Query types over which the MRR is taken: those of sp_ and _po that are trained, or "
              "else all that are");
  options.AddChoice("validation-filter", &filter, FilterNames(),
                    "Splits whose triples are no rivals; LibKGE selects with all three");
  options.AddChoice("validation-ties", &ties, TieNames(), "Rank of an answer that ties");
}

GraphTask::GraphTask(const GraphTaskInputs& inputs)
    : in_(inputs),
      examples_(in_.device, in_.net, in_.graph.train, in_.objective),
      objective_(in_.device, in_.net, in_.parameters, examples_, in_.objective, in_.batch_size,
                 true),
      statistics_(in_.device, in_.net, in_.parameters),
      ranker_(in_.device, in_.net, in_.parameters, in_.graph, in_.validation.filter,
              in_.validation.ties, in_.objective.score_memory.bytes) {
  ranker_.AskOnly(in_.graph.valid);
  StartEpoch(0);
}

TaskTraits GraphTask::traits() const {
  return {.metrics = {"loss/overall loss", "loss/penalty"},
          .validation_metrics = {"loss/overall loss", "ranking/mrr", "ranking/hits@1",
                                 "ranking/hits@10"},
          .gradient_scale = objective_.gradient_scale(),
          .selection_metric = 1,
          .higher_is_better = true};
}

double GraphTask::examples_per_pass() const {
  return in_.counts_whole_batches ? batches_per_epoch() * in_.global_batch_size()
                                  : examples_.size();
}

void GraphTask::StartEpoch(int64_t epoch) {
  order_ = Shuffled(examples_.size(), in_.seed, epoch);
  epoch_ = epoch;
  position_ = 0;
}

Batch GraphTask::NextBatch(int64_t examples, double /*progress*/) {
  if (position_ == examples_.size()) StartEpoch(epoch_ + 1);
  const std::span<const int32_t> batch = BatchAt(order_, position_, examples);
  const uint64_t noise = Random(in_.seed, "dropout").Fork(epoch_).Bits(position_);
  position_ += std::ssize(batch);
  const Share share = in_.ranks.ShareOf(std::ssize(batch));
  share_of_batch_ = static_cast<float>(share.count) / batch.size();
  if (share.count == 0) return {};
  return {objective_.Send(batch, share, noise), share.count, static_cast<double>(share.count)};
}

void GraphTask::Step(double* metrics) {
  objective_.Run(metrics);
  statistics_.Save();
}

Evaluation GraphTask::Validate(int64_t first, int64_t count) {
  RankMetrics ranks;
  for (const QueryType type : ParseUnweightedTypes(in_.validation.queries)) {
    ranks.Add(ranker_.Rank(type, std::span(in_.graph.valid).subspan(first, count)));
  }
  return {{ranks.Loss(), ranks.Mrr(), ranks.Hits(1), ranks.Hits(10)}, count};
}

void GraphTask::Seek(const std::string& cursor) {
  const std::vector<int64_t> numbers = ParseCursor(cursor, 2);
  if (numbers[1] > examples_.size()) {
    Fail("expected an epoch and a place among {} examples, found {}", examples_.size(),
         Excerpt(cursor));
  }
  StartEpoch(numbers[0]);
  position_ = numbers[1];
}

OptionValues GraphTask::Identity() const {
  OptionValues identity = ValuesOf(in_.validation);
  identity.merge(in_.objective.Identity(in_.net));
  identity["data"] = fmt::format("{:016x}", in_.graph.Fingerprint());
  return identity;
}

Evaluation MeasureLoss(const GraphTaskInputs& inputs) {
  const ExactProducts exact(inputs.device);
  const ExampleSet examples(inputs.device, inputs.net, inputs.graph.train, inputs.objective);
  Objective objective(inputs.device, inputs.net, inputs.parameters, examples, inputs.objective,
                      inputs.batch_size, false);
  const Buffer<double> sums(inputs.device, 2);
  const std::vector<int32_t> order = Shuffled(examples.size(), inputs.seed, 0);
  for (int64_t position = 0; position < examples.size(); position += inputs.global_batch_size()) {
    ThrowIfStopped();
    const std::span<const int32_t> batch = BatchAt(order, position, inputs.global_batch_size());
    const Share share = inputs.ranks.ShareOf(std::ssize(batch));
    if (share.count == 0) continue;
    objective.Send(batch, share, 0);
    objective.Run(sums.data());
  }
  std::vector<double> means = sums.Download();
  inputs.ranks.Sum(means);
  for (double& mean : means) mean /= examples.size();
  return {means, examples.size()};
}

}  // namespace hone::kge
