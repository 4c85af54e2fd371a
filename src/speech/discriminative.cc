#include "speech/discriminative.h"

#include <algorithm>

#include "base/log.h"
#include "base/option_values.h"
#include "nnet/transfer.h"
#include "optim/saved_state.h"
#include "speech/model_tensors.h"
#include "train/trainer.h"

namespace hone::speech {
namespace {

// As in Kaldi, false leaves a component as its file says.
void SetTestModes(kaldi::Network& network, bool dropout, bool batch_norm) {
  for (kaldi::Component& component : network.components) {
    const bool is_batch_norm = component.type == kaldi::ComponentType::kBatchNorm;
    component.test_mode |= component.IsDropout() ? dropout : is_batch_norm && batch_norm;
  }
}

Layout WithoutComponentLimits(const Layout& layout) {
  Layout plain;
  for (Segment segment : layout.segments()) {
    segment.max_change = 0;
    plain.Add(std::move(segment));
  }
  return plain;
}

void RegisterGradientTimes(OptionSet& options, NetworkOptions& network) {
  options.Add("optimization.min-deriv-time", &network.min_gradient_time,
              "No gradient flows through frames before this time");
  options.Add("optimization.max-deriv-time", &network.max_gradient_time,
              "No gradient flows through frames after this time");
  options.Add("optimization.max-deriv-time-relative", &network.max_gradient_time_relative,
              "The same, counted from the last output frame");
}

class SequenceTask : public ExampleTask {
 public:
  SequenceTask(const kaldi::AcousticModel& model, const SequenceTrainingOptions& options,
               const TaskInputs& inputs)
      : ExampleTask(model,
                    std::make_unique<SequenceObjective>(inputs.device, model, options.criterion),
                    options.task, inputs),
        options_(options),
        outputs_(SupervisedOutputsOf(model, options.criterion)),
        totals_(OutputSums::PlaceOf(outputs_.size())),
        phase_(totals_.size()) {}

  TaskTraits traits() const override {
    TaskTraits traits = ExampleTask::traits();
    traits.logs_own_loss = true;
    return traits;
  }

  // As in Kaldi, a phase is logged when the next one begins.
  void Report(const StepResult& result) override {
    ExampleTask::Report(result);
    const int64_t before = result.step - 1;
    if (before > 0 && before % options_.print_interval == 0) {
      LogPhase(ResultsOf(outputs_, phase_), std::exchange(phase_begin_, before), before - 1);
      std::ranges::fill(phase_, 0);
    }
    if (result.update.skip) return;
    for (size_t i = 0; i < totals_.size(); ++i) {
      totals_[i] += result.sums[i];
      phase_[i] += result.sums[i];
    }
    if (result.update.change_factor < 1) {
      ++clipped_;
      Log("Parameter change too big: {:g} > --max-param-change={:g}, scaling by {:g}",
          result.update.change_norm, *options_.loop.optimizer.max_change,
          result.update.change_factor);
    }
  }

  int64_t validation_examples() const override { return 0; }
  Evaluation Validate(int64_t /*first*/, int64_t /*count*/) override { return {}; }

  OptionValues Identity() const override {
    OptionValues identity = ExampleTask::Identity();
    identity.merge(ValuesOf(options_.criterion));
    NetworkOptions network = options_.task.network;
    OptionSet times;
    RegisterGradientTimes(times, network);
    identity.merge(times.Values());
    return identity;
  }

  void List(SavedState& state) override {
    ExampleTask::List(state);
    state.Add("total-sums", &totals_);
    state.Add("phase-sums", &phase_);
    state.Add("phase-begin", &phase_begin_);
    state.Add("clipped-steps", &clipped_);
  }

  SequenceTrainingResult Result() const { return {ResultsOf(outputs_, totals_), clipped_}; }

 private:
  const SequenceTrainingOptions& options_;
  std::vector<SupervisedOutput> outputs_;
  std::vector<double> totals_;
  std::vector<double> phase_;
  int64_t phase_begin_ = 0;
  int64_t clipped_ = 0;
};

void Write(kaldi::AcousticModel model, const SequenceTrainingOptions& options, Output& output) {
  model.binary = options.binary;
  if (options.raw) {
    model.transitions.reset();
    model.priors.clear();
  }
  WriteAcousticModel(model, output);
  Log("Wrote {} to {}", options.raw ? "raw nnet model" : "model", output.name());
}

kaldi::AcousticModel ReadModelWithTransitions(const std::string& name) {
  kaldi::AcousticModel model = FromTensors(ReadModel(name, ReadNnet3));
  if (!model.transitions) {
    Fail(
        "{}: expected an .mdl file, whose transition model explains the lattices, found a raw "
        "network",
        name);
  }
  return model;
}

}  // namespace

void SequenceTrainingOptions::Register(OptionSet& options) {
  criterion.Register(options);
  task.Register(options);
  options.Add("dropout-test-mode", &dropout_test_mode, "Turn dropout off, in the output too");
  RegisterGradientTimes(options, task.network);
  options.Section("Output");
  options.Add("binary", &binary, "Write the model in binary form");
  options.Add("raw", &raw, "Write the network alone, without transition model and priors");
  options.Add("print-interval", &print_interval, 1, 1e15,
              "Minibatches over which the objective is averaged in the log");
  loop.checkpoints_beside_output = false;
  loop.Register(options,
                {{"optimizer", "kaldi"}, {"learning-rate/kaldi", "0"}, {"batch-size", "64"}});
  inert.Register(options, InertOptions::Of::kTrainer);
}

void SequenceTrainingOptions::Finish(const OptionSet& options) {
  task.Finish(options, loop);
  loop.Finish(options);
  inert.Finish(options);
  own_rates = loop.optimizer.method == Method::kKaldi && !options.Given("learning-rate");
}

SequenceTrainingResult TrainSequences(const SequenceTrainingJob& job,
                                      const SequenceTrainingOptions& options) {
  kaldi::AcousticModel start = ReadModelWithTransitions(job.model);
  SetTestModes(start.network, options.dropout_test_mode, false);
  TrainerOptions loop = options.loop;
  if (options.own_rates) loop.optimizer.learning_rate = BaseLearningRate(start.network);

  Model model = ToTensors(start);
  Parameters parameters =
      UploadModel(job.device, model, WithoutComponentLimits(LayoutOf(start.network)));
  std::erase_if(model.tensors, [](const Tensor& tensor) { return tensor.name != kOutlineName; });
  SequenceTask task(start, options,
                    {job.device,
                     parameters,
                     {job.examples},
                     loop.batch_size,
                     job.seed,
                     &loop,
                     RanksOf(job.cluster)});
  const TrainingJob training = {job.device, parameters, task,          model.header, job.seed,
                                job.output, job.model,  model.tensors, job.cluster};
  Train(training, loop, [&] {
    Model trained =
        DownloadModel(job.device, model.header, parameters.layout, parameters.weights.data());
    trained.tensors.push_back(model.tensors.front());
    task.Complete(trained);
    LogTraining(task.Result().outputs, options.criterion.criterion);
    Write(FromTensors(trained), options, job.output);
  });
  return task.Result();
}

void SequenceEvaluationOptions::Register(OptionSet& options) {
  criterion.Register(options);
  source.Register(options);
  options.Section("Network");
  options.Add("batchnorm-test-mode", &batch_norm_test_mode,
              "Normalise with the stored statistics, as a decoder does, not with the minibatch's");
  options.Add("dropout-test-mode", &dropout_test_mode, "Turn dropout off");
  inert.Register(options, InertOptions::Of::kEvaluator);
}

void SequenceEvaluationOptions::Finish(const OptionSet& options) const {
  options.Refuse({"apply-deriv-weights"}, "on the objective");
  inert.Finish(options);
}

std::vector<OutputResult> EvaluateSequences(Device& device, const std::string& model_file,
                                            const std::string& examples,
                                            const SequenceEvaluationOptions& options,
                                            uint64_t seed) {
  kaldi::AcousticModel model = ReadModelWithTransitions(model_file);
  SetTestModes(model.network, options.dropout_test_mode, options.batch_norm_test_mode);
  Parameters parameters = UploadModel(device, ToTensors(model), LayoutOf(model.network));
  SequenceObjective objective(device, model, options.criterion);
  NetworkOptions network;
  network.seed = seed;
  Runner runner(device, model.network, parameters, objective, network);
  kaldi::ExampleSource source({examples}, options.source, seed);
  std::vector<OutputResult> results = ResultsOf(SupervisedOutputsOf(model, options.criterion),
                                                ScorePass(runner, source, Pass::kTrial).sums);
  LogEvaluation(results, options.criterion.criterion);
  return results;
}

}  // namespace hone::speech
