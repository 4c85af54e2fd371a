#include "speech/kind.h"

#include <algorithm>
#include <numeric>

#include "base/hash.h"
#include "base/log.h"
#include "optim/saved_state.h"
#include "speech/example_task.h"
#include "speech/frame_objective.h"
#include "speech/model_tensors.h"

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
double HeldOutFraction(const FrameOptions& options, const std::vector<std::string>& tables) {
  const bool can = options.validation_data.empty() &&
                   kaldi::ExampleSource(tables, {}, /*seed=*/0).CanReadAgain();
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
        scorer_(runner()) {
    if (options.set_priors && YieldsPosteriors(model)) {
      target_counts_.resize(model.transitions->pdf_count());
    }
    if (source().CanReadAgain()) ExampleTask::CountPass(inputs.batch_size);
    const kaldi::ExampleSourceOptions in_order = {common.source.minibatch_size, 1};
    if (!options.validation_data.empty()) {
      ReadValidation({options.validation_data, in_order, inputs.seed});
    } else if (held_out > 0 && Summary().held_out > 0) {
      Log("Holding out {} examples, of whole utterances", Summary().held_out);
      ReadValidation({inputs.files, in_order, inputs.seed,
                      [=](const kaldi::Example& example) { return IsHeldOut(example, held_out); }});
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

  int64_t validation_examples() const override { return validation_ends_.back(); }

  // A minibatch that lies partly in the range counts with that share.
  Evaluation Validate(int64_t first, int64_t count) override {
    // Batch norm has no statistics before the first step.
    const Pass pass = has_begun() ? Pass::kInference : Pass::kTrial;
    for (size_t at = 0; at < validation_.size(); ++at) {
      const int64_t begin = validation_ends_[at];
      const int64_t end = validation_ends_[at + 1];
      const double overlap = std::min(end, first + count) - std::max(begin, first);
      if (overlap > 0) scorer_.Add(validation_[at], pass, overlap / (end - begin));
    }
    return scorer_.Finish().Means();
  }

  OptionValues Identity() const override {
    OptionValues identity = ExampleTask::Identity();
    identity.merge(ValuesOf(options_));
    // Files are known by their content.
    identity["validation-data"] = validation_hash_;
    return identity;
  }

  void List(SavedState& state) override {
    ExampleTask::List(state);
    state.Add("target-counts", &target_counts_);
  }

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
  double CountedFrames() const { return std::reduce(target_counts_.begin(), target_counts_.end()); }

  Tensor OutlineWithPriors() const {
    kaldi::AcousticModel model = start();
    model.priors.clear();
    // One more of each, since a prior near zero would make a rare pdf's score soar.
    const double total = CountedFrames() + std::ssize(target_counts_);
    for (const double count : target_counts_) model.priors.push_back((count + 1) / total);
    return OutlineTensor(model);
  }

  void ReadValidation(kaldi::ExampleSource source) {
    kaldi::Minibatch minibatch;
    while (source.Next(minibatch)) {
      validation_hash_ = source.Cursor();
      if (validation_ends_.back() >= options_.validation_size) {
        // Other tables are read to the end, which checks them; the cursor then tells their content.
        if (options_.validation_data.empty()) break;
        continue;
      }
      const int64_t sequences = std::ssize(minibatch) * kaldi::SequencesOf(minibatch.front());
      validation_ends_.push_back(validation_ends_.back() + sequences);
      validation_.push_back(std::move(minibatch));
    }
    if (validation_.empty()) Fail("--validation-data: expected examples, found none");
  }

  FrameOptions options_;
  Scorer scorer_;
  std::vector<kaldi::Minibatch> validation_;
  // The examples before each of those minibatches, and after the last.
  std::vector<int64_t> validation_ends_ = {0};
  std::string validation_hash_;
  // Empty unless priors are to be set.
  std::vector<double> target_counts_;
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
                                       HeldOutFraction(options_, inputs.files));
  }

  std::vector<std::string> EvaluationKeys() const override { return {"loss", "accuracy"}; }

  Evaluation Evaluate(const TaskInputs& inputs) const override {
    FrameObjective objective(inputs.device, model_.network);
    Runner runner(inputs.device, model_.network, inputs.parameters, objective);
    kaldi::ExampleSource source(inputs.files, {FormatValue(inputs.batch_size), 1}, inputs.seed);
    return ScorePass(runner, source, Pass::kInference).Means();
  }

 private:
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
