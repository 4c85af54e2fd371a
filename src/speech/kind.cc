#include "speech/kind.h"

#include <algorithm>
#include <numeric>

#include "base/hash.h"
#include "base/log.h"
#include "base/option_values.h"
#include "optim/saved_state.h"
#include "speech/example_task.h"
#include "speech/frame_objective.h"
#include "speech/frozen_network.h"
#include "speech/model_tensors.h"
#include "speech/validation_set.h"

namespace hone::speech {
namespace {

constexpr std::string_view kMainOutput = "output";

struct FrameOptions {
  float l2_factor = 1;
  float batch_norm_decay = 0.8F;
  bool set_priors = true;
  std::vector<std::string> validation_data;
  double validation_fraction = 0.01;
  int64_t validation_size = 10000;

  void Register(OptionSet& options) {
    options.Add("l2-regularize-factor", &l2_factor, 0, 1e6,
                "Multiplies each component's own l2-regularize");
    options.Add("batchnorm-stats-scale", &batch_norm_decay, 0, 1,
                "Multiplies the statistics of batch norm after each step, to keep them fresh");
    options.Add(
        "set-priors", &set_priors,
        "Give a model with transitions and a log-softmax the targets' frequencies as priors");
    options.Section("Validation data");
    options.AddRepeated("validation-data", &validation_data,
                        "Examples to validate on, instead of holding utterances out");
    options.Add("validation-fraction", &validation_fraction, 0, 0.9,
                "The share of utterances held out of training; only unmerged examples can be");
    options.Add("validation-size", &validation_size, 1, 1e8, "The most examples to validate on");
  }
};

// An example's key is its utterance's, a hyphen and its first frame.
bool IsHeldOut(const kaldi::Example& example, double fraction) {
  if (kaldi::IsMerged(example)) return false;
  const std::string_view key = example.key;
  const std::string_view utterance = key.substr(0, key.rfind('-'));
  return static_cast<double>(HashBytes(utterance.data(), utterance.size())) * 0x1p-64 < fraction;
}

// What is read only once cannot be searched for the held-out examples first.
double HeldOutFraction(const FrameOptions& options, const TaskInputs& inputs) {
  const bool can = options.validation_data.empty() &&
                   kaldi::ExampleShares(inputs.files, {}, /*seed=*/0, inputs.ranks).CanReadAgain();
  return can ? options.validation_fraction : 0;
}

// A decoder divides such a model's output by its priors.
bool YieldsPosteriors(const kaldi::AcousticModel& model) {
  const kaldi::Network& network = model.network;
  const int output = network.FindNode(kMainOutput);
  if (!model.transitions || output < 0) return false;
  const kaldi::Descriptor* input = &network.nodes[output].input;
  while (input->kind == kaldi::Descriptor::Kind::kOffset) input = &input->parts.front();
  if (input->kind != kaldi::Descriptor::Kind::kNode) return false;
  const int component = network.nodes[input->node].component;
  return component >= 0 && network.components[component].type == kaldi::ComponentType::kLogSoftmax;
}

ExampleTaskOptions AsInNnet3Train(ExampleTaskOptions common, const FrameOptions& options) {
  common.network.l2_factor = options.l2_factor;
  common.network.batch_norm_decay = options.batch_norm_decay;
  common.network.orthonormal_constraint = true;
  return common;
}

class FrameTask : public ExampleTask {
 public:
  FrameTask(const kaldi::AcousticModel& model, const ExampleTaskOptions& common,
            const FrameOptions& options, const TaskInputs& inputs, double held_out)
      : ExampleTask(model, std::make_unique<FrameObjective>(inputs.device, model.network),
                    AsInNnet3Train(common, options), inputs,
                    [=](const kaldi::Example& example) { return !IsHeldOut(example, held_out); }),
        options_(options),
        ranks_(inputs.ranks),
        in_step_(common.in_step),
        scorer_(runner()) {
    if (options.set_priors && YieldsPosteriors(model)) {
      target_counts_.resize(model.transitions->pdf_count());
    }
    if (source().CanReadAgain()) ExampleTask::CountPass(inputs.batch_size);
    const kaldi::ExampleSourceOptions in_order = {common.source.minibatch_size, 1};
    if (!options.validation_data.empty()) {
      validation_.Read({options.validation_data, in_order, inputs.seed, ranks_}, ranks_,
                       options.validation_size, /*to_the_end=*/true);
      if (validation_.size() == 0) Fail("--validation-data: expected examples, found none");
    } else if (held_out > 0 && Summary().held_out > 0) {
      Log("Holding out {} examples, of whole utterances", Summary().held_out);
      const auto is_held_out = [=](const kaldi::Example& one) { return IsHeldOut(one, held_out); };
      validation_.Read({inputs.files, in_order, inputs.seed, ranks_, is_held_out}, ranks_,
                       options.validation_size, /*to_the_end=*/false);
    } else if (options.validation_fraction > 0) {
      Log("No utterance is held out: the examples are merged, few, or can be read only once");
    }
  }

  Batch NextBatch(int64_t examples, double progress) override {
    Batch batch = ExampleTask::NextBatch(examples, progress);
    if (batch.examples > 0 && !target_counts_.empty()) {
      CountTargets(minibatch(), kMainOutput, target_counts_);
    }
    return batch;
  }

  int64_t validation_examples() const override { return validation_.size(); }

  Evaluation Validate(int64_t first, int64_t count) override {
    // Batch norm has no statistics before the first step.
    return validation_.Score(scorer_, has_begun() ? Pass::kInference : Pass::kTrial,
                             {first, count});
  }

  OptionValues Identity() const override {
    OptionValues identity = ExampleTask::Identity();
    identity.merge(ValuesOf(options_));
    // Files are known by their content.
    if (!options_.validation_data.empty())
      identity["validation-data"] = FormatValue(validation_.hash());
    return identity;
  }

  void List(SavedState& state) override {
    ExampleTask::List(state);
    state.Add("target-counts", ranks_.leads() ? &target_counts_ : &leaders_counts_);
  }

  void Settle() override {
    ExampleTask::Settle();
    if (in_step_) HandCountsToLeader();
  }

  void LogSummary() const override { HandCountsToLeader(); }

  std::span<const Tensor> Untrained(std::span<const Tensor> before) override {
    if (CountedFrames() == 0) return before;
    outline_ = {OutlineWithPriors()};
    return outline_;
  }

  void Complete(Model& trained) const override {
    ExampleTask::Complete(trained);
    if (CountedFrames() == 0) return;
    *std::ranges::find(trained.tensors, kOutlineName, &Tensor::name) = OutlineWithPriors();
    Log("Set the priors from the targets of {:g} frames", CountedFrames());
  }

 private:
  void HandCountsToLeader() const {
    ranks_.Sum(target_counts_);
    if (!ranks_.leads()) std::ranges::fill(target_counts_, 0);
  }

  double CountedFrames() const { return std::reduce(target_counts_.begin(), target_counts_.end()); }

  Tensor OutlineWithPriors() const {
    kaldi::AcousticModel model = start();
    model.priors.clear();
    // One more of each, since a prior near zero would make a rare pdf's score soar.
    const double total = CountedFrames() + std::ssize(target_counts_);
    for (const double count : target_counts_) model.priors.push_back((count + 1) / total);
    return OutlineTensor(model);
  }

  FrameOptions options_;
  Ranks& ranks_;
  bool in_step_;
  Scorer scorer_;
  ValidationSet validation_;
  // Empty unless priors are to be set. The counts of the job are the sum over the ranks.
  mutable std::vector<double> target_counts_;
  // Where the other ranks put those of a checkpoint, which they must not count again.
  std::vector<double> leaders_counts_;
  std::vector<Tensor> outline_;
};

class FrameKind : public ModelKind {
 public:
  explicit FrameKind(kaldi::AcousticModel model) : model_(std::move(model)) {}

  void Register(OptionSet& options, Use use) override {
    if (use == Use::kEvaluation) return;
    parsed_ = &options;
    common_.Register(options);
    options_.Register(options);
  }

  OptionValues TrainerDefaults() const override {
    return {{"batch-size", "64"},
            {"epochs", "6"},
            {"optimizer", "kaldi"},
            {"learning-rate", fmt::format("{:.7g}", BaseLearningRate(model_.network))},
            {"schedule", "exponential"},
            {"final-rate-factor", "0.075"}};
  }

  Layout layout() const override { return LayoutOf(model_.network); }

  std::unique_ptr<Task> NewTask(const TaskInputs& inputs) const override {
    ExampleTaskOptions common = common_;
    common.Finish(*parsed_, *inputs.trainer);
    if (!options_.validation_data.empty()) {
      parsed_->Refuse({"validation-fraction"}, "with --validation-data");
    }
    return std::make_unique<FrameTask>(model_, common, options_, inputs,
                                       HeldOutFraction(options_, inputs));
  }

  std::vector<std::string> EvaluationKeys() const override { return {"loss", "accuracy"}; }

  Evaluation Evaluate(const TaskInputs& inputs) const override {
    FrozenNetwork frozen(inputs.device, NetworkWith(inputs.device, inputs.parameters));
    FrameObjective objective(inputs.device, frozen.description);
    Runner runner(inputs.device, frozen.description, frozen.parameters, objective);
    kaldi::ExampleSource source(inputs.files, {FormatValue(inputs.batch_size), 1}, inputs.seed);
    return ScorePass(runner, source, Pass::kInference).Means();
  }

 private:
  kaldi::Network NetworkWith(Device& device, const Parameters& parameters) const {
    kaldi::Network network = model_.network;
    SetTensors(network, [&](const std::string& name) {
      const Segment& segment = parameters.layout[name];
      std::vector<float> values(segment.size);
      device.Download(values.data(), parameters.weights.data() + segment.offset,
                      segment.size * sizeof(float));
      return values;
    });
    return network;
  }

  kaldi::AcousticModel model_;
  const OptionSet* parsed_ = nullptr;
  ExampleTaskOptions common_;
  FrameOptions options_;
};

}  // namespace

std::unique_ptr<ModelKind> NewKind(const Model& model) {
  return std::make_unique<FrameKind>(FromTensors(model));
}

}  // namespace hone::speech
