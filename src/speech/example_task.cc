#include "speech/example_task.h"

#include <algorithm>

#include "base/hash.h"
#include "base/log.h"
#include "base/option_values.h"
#include "base/round_up.h"
#include "optim/saved_state.h"
#include "speech/model_tensors.h"

namespace hone::speech {
namespace {

NetworkOptions WithSeed(NetworkOptions options, uint64_t seed) {
  options.seed = seed;
  return options;
}

}  // namespace

void ExampleTaskOptions::Register(OptionSet& options) {
  source.Register(options);
  options.Section("Network");
  options.Add("natural-gradient", &network.natural_gradient,
              "Precondition the gradients of the components that ask for it");
  options.Add("zero-component-stats", &zero_statistics,
              "Forget the statistics of batch norm and the activations at the start");
  options.Add("store-component-stats", &network.store_statistics,
              "Add each minibatch to those statistics");
}

void ExampleTaskOptions::Finish(const OptionSet& options, const TrainerOptions& loop) {
  if (options.Given("minibatch-size")) {
    options.Refuse({"batch-size"}, "with --minibatch-size");
  } else {
    source.minibatch_size = FormatValue(loop.batch_size);
  }
  if (loop.optimizer.method == Method::kOwlqn) {
    FailUsage("--optimizer=owlqn needs exact gradients of one fixed loss, which nnet3 models lack");
  }
  sum_gradients = loop.optimizer.method == Method::kKaldi;
  in_step = !loop.cluster.async;
}

ExampleTask::ExampleTask(const kaldi::AcousticModel& model, std::unique_ptr<Objective> objective,
                         const ExampleTaskOptions& options, const TaskInputs& inputs,
                         kaldi::ExampleSource::Filter keep)
    : start_(model),
      options_(options),
      rank_count_(inputs.ranks.size()),
      objective_(std::move(objective)),
      runner_(inputs.device, model.network, inputs.parameters, *objective_,
              WithSeed(options.network, inputs.seed)),
      source_(inputs.files, options.source, inputs.seed, inputs.ranks, std::move(keep),
              options.in_step) {
  if (options.zero_statistics) runner_.network().ZeroStatistics();
  // Ranks at their own pace could not tell an empty share from the end, nor compare what they read.
  if (!options.in_step && rank_count_ > 1) ExampleTask::CountPass(inputs.batch_size);
}

TaskTraits ExampleTask::traits() const {
  return {.metrics = objective_->metrics(),
          .divide_by_weight = !options_.sum_gradients,
          .skip_non_finite = true};
}

// Ranks that are not in step make no step of an empty share.
int64_t ExampleTask::batches_per_pass() const {
  if (!counted_) return 0;
  return options_.in_step ? Summary().minibatches : DivideUp(Summary().shares, rank_count_);
}

void ExampleTask::CountPass(int64_t /*batch_size*/) {
  if (!source_.CanReadAgain()) {
    FailUsage(
        "standard input and named pipes can be read only once, which allows only --epochs=1 with "
        "--schedule=constant. Name a file or a command instead");
  }
  if (Summary().examples == 0) FailWithoutFrames();
  counted_ = true;
}

Batch ExampleTask::NextBatch(int64_t /*examples*/, double /*progress*/) {
  if (!source_.Next(minibatch_) && !(counted_ && source_.Next(minibatch_))) {
    if (!has_begun()) FailWithoutFrames();
    return {};
  }
  if (minibatch_.empty()) return {.shape = runner_.network().LoadNothing()};
  return runner_.Load(minibatch_, Pass::kTraining, source_.first_sequence());
}

void ExampleTask::Report(const StepResult& result) { frames_ += std::abs(result.batch.weight); }

OptionValues ExampleTask::Identity() const {
  OptionValues identity = ValuesOf(options_);
  const std::string outline = OutlineOf(start_);
  identity["the components' settings"] =
      fmt::format("{:016x}", HashBytes(outline.data(), outline.size()));
  // Seek checks what can be read only once.
  if (source_.CanReadAgain()) identity["data"] = fmt::format("{:016x}", Summary().hash);
  return identity;
}

void ExampleTask::List(SavedState& state) {
  state.Add("frames", &frames_);
  runner_.network().List(state);
}

void ExampleTask::Complete(Model& trained) const {
  if (frames_ == 0) FailWithoutFrames();
  std::optional<Model> before;
  for (const kaldi::Component& component : start_.network.components) {
    if (component.type != kaldi::ComponentType::kBatchNorm) continue;
    const std::span<float> sums = trained[StatisticsName(component)];
    if (sums[BatchNormRows::kCount * component.block_dim] > 0) continue;
    if (component.count == 0) {
      Warn("Batch norm {} has no statistics, so the outputs that use it cannot be decoded",
           component.name);
      continue;
    }
    if (!before) before = ToTensors(start_);
    std::ranges::copy((*before)[StatisticsName(component)], sums.begin());
    if (options_.network.store_statistics) {
      Log("No minibatch reached batch norm {}, so it keeps its statistics", component.name);
    } else {
      Warn("Batch norm {} keeps its old statistics, since no new ones are stored", component.name);
    }
  }
}

}  // namespace hone::speech
