#include "nnue/kind.h"

#include <algorithm>

#include "base/option_values.h"
#include "binpack/training_data.h"
#include "compute/map.h"
#include "nnue/loss_options.h"
#include "nnue/network.h"
#include "nnue/position_kernels.h"
#include "train/batch_capacity.h"
#include "train/cursor.h"
#include "train/trainer_options.h"

namespace hone::nnue {
namespace {

using binpack::TrainingPosition;

constexpr int64_t kLargestBatch = 1 << 24;
// Validating in smaller batches would be slow, and gain nothing.
constexpr int64_t kValidationBatch = 16384;

// Without the names of files, which are known by their content.
OptionValues PortableValues(const binpack::TrainingDataOptions& data) {
  OptionValues values = ValuesOf(data);
  values.erase("validation-data");
  return values;
}

ClusterOptions ClusterOf(const TaskInputs& inputs) {
  return inputs.trainer != nullptr ? inputs.trainer->cluster : ClusterOptions();
}

// Whether the weights, their gradients and two moments take over a gibibyte of the host's memory.
// Steps then take so long that decoding ahead gains nothing.
bool FillsHost(const TaskInputs& inputs) {
  return !inputs.device.is_gpu() && 4 * inputs.parameters.weights.bytes() > size_t{1} << 30;
}

// The mean loss of positions that arrive in pieces of any size.
class Scorer {
 public:
  Scorer(Device& device, Network& network, float lambda)
      : network_(network), lambda_(lambda), loss_sum_(device, 1) {}

  void Add(std::span<const TrainingPosition> positions) {
    while (!positions.empty()) {
      if (filled_ == 0) batch_ = network_.Acquire();
      const size_t count = std::min(positions.size(), batch_.size() - filled_);
      std::ranges::copy(positions.first(count), batch_.begin() + filled_);
      positions = positions.subspan(count);
      filled_ += count;
      if (filled_ == batch_.size()) Flush();
    }
  }

  Evaluation Finish() {
    if (filled_ > 0) Flush();
    return {{loss_sum_.Download().front() / static_cast<double>(examples_)}, examples_};
  }

 private:
  void Flush() {
    network_.Send(filled_, {lambda_});
    network_.Forward(loss_sum_.data());
    examples_ += std::exchange(filled_, 0);
  }

  Network& network_;
  float lambda_;
  Buffer<double> loss_sum_;
  std::span<TrainingPosition> batch_;
  size_t filled_ = 0;
  int64_t examples_ = 0;
};

class NnueTask : public Task {
 public:
  NnueTask(const Architecture& net, const LossOptions& loss,
           const binpack::TrainingDataOptions& data, const TaskInputs& inputs)
      : device_(inputs.device),
        ranks_(inputs.ranks),
        cluster_(ClusterOf(inputs)),
        loss_(loss.loss()),
        lambda_(loss.lambda()),
        lambdas_(lambda_, inputs.seed),
        data_(inputs.files, data, inputs.seed, loss.score_model(),
              {ranks_, !cluster_.async, FillsHost(inputs)}),
        network_(inputs.device, net, inputs.parameters, loss_,
                 BatchCapacity(std::max(inputs.batch_size, kValidationBatch), kLargestBatch)),
        identity_(loss.Identity()) {
    identity_.merge(PortableValues(data));
    identity_["data"] = fmt::format("{:016x}", data_.Fingerprint());
    // Listing rows costs time, and under the default rule gives no exact update.
    if (inputs.trainer != nullptr && inputs.trainer->optimizer.AsksForSparse()) {
      sparse_tables_ = network_.NewRowLists();
    }
  }

  TaskTraits traits() const override { return {.gradient_scale = kGradientScale}; }
  double examples_per_pass() const override { return data_.positions_per_pass(); }
  std::vector<hone::SparseTable> sparse_tables() const override { return sparse_tables_; }
  std::vector<WeightCopy> HandOverCopies() override { return network_.HandOverCopies(); }
  std::vector<GatheredGradient> HandOverGradients() override {
    return network_.HandOverGradients();
  }

  Batch NextBatch(int64_t examples, double progress) override {
    const std::span<TrainingPosition> room = network_.Acquire();
    const int64_t own = data_.Read(examples, room);
    network_.Send(own, lambdas_.Next(progress), MeanWeightOfAllRanks(room.first(own), examples));
    if (!sparse_tables_.empty()) network_.ListRows();
    return {static_cast<uint64_t>(own), own, static_cast<double>(own)};
  }
  void Step(double* metrics) override { network_.ForwardAndBackward(metrics); }
  void AfterUpdate() override { network_.Constrain(); }

  int64_t validation_examples() const override { return data_.validation().size(); }
  Evaluation Validate(int64_t first, int64_t count) override {
    Scorer scorer(device_, network_, lambda_.end);
    scorer.Add(std::span(data_.validation()).subspan(first, count));
    return scorer.Finish();
  }

  std::string Cursor() const override {
    std::vector<uint64_t> numbers = {data_.cursor().block, data_.cursor().position};
    if (lambda_.has_jitter()) numbers.push_back(lambdas_.batches());
    return FormatValue(numbers);
  }
  void Seek(const std::string& cursor) override {
    const std::vector<int64_t> numbers = ParseCursor(cursor, lambda_.has_jitter() ? 3 : 2);
    data_.Seek({static_cast<uint64_t>(numbers[0]), static_cast<uint64_t>(numbers[1])});
    if (lambda_.has_jitter()) lambdas_.Seek(numbers[2]);
  }
  OptionValues Identity() const override { return identity_; }
  void LogSummary() const override { data_.LogSummary(); }

 private:
  // Empty if positions weigh the same, or if this rank's batch makes an update by itself.
  std::optional<double> MeanWeightOfAllRanks(std::span<const TrainingPosition> own, int64_t all) {
    if (loss_.w1 == 0 || ranks_.size() == 1 || cluster_.async || cluster_.sync_interval > 1)
      return std::nullopt;
    double mean = 0;
    cpu::ForEach(std::ssize(own), WeighOp{loss_, own.data(), static_cast<int>(all)}, &mean);
    ranks_.Sum({&mean, 1});
    return mean;
  }

  Device& device_;
  Ranks& ranks_;
  ClusterOptions cluster_;
  Loss loss_;
  LambdaSchedule lambda_;
  LambdaSequence lambdas_;
  binpack::TrainingData data_;
  Network network_;
  std::vector<hone::SparseTable> sparse_tables_;
  OptionValues identity_;
};

class NnueKind : public ModelKind {
 public:
  explicit NnueKind(const Architecture& net) : net_(net), loss_(net) {}

  void Register(OptionSet& options, Use use) override {
    loss_.Register(options);
    if (use == Use::kTraining) {
      loss_.RegisterSchedule(options);
      training_data_.Register(options);
    } else {
      evaluation_data_.Register(options);
    }
  }

  OptionValues TrainerDefaults() const override {
    OptionValues defaults = {{"batch-size", "16384"},         {"epochs", "10"},
                             {"optimizer", "adamw"},          {"learning-rate/sgd", "10"},
                             {"learning-rate/momentum", "1"}, {"schedule", "cosine"},
                             {"final-rate-factor", "0.00243"}};
    if (net_.is_stockfish()) {
      defaults.insert({{"learning-rate", "8.75e-4"}, {"epsilon", "1e-7"}, {"weight-decay", "0"}});
    } else {
      defaults.insert(
          {{"learning-rate", "0.001"}, {"weight-decay", "0.01"}, {"bias-correction", "false"}});
    }
    return defaults;
  }

  Layout layout() const override { return net_.MakeLayout(); }

  std::unique_ptr<Task> NewTask(const TaskInputs& inputs) const override {
    return std::make_unique<NnueTask>(net_, loss_, training_data_, inputs);
  }

  Evaluation Evaluate(const TaskInputs& inputs) const override {
    // A Network binds its gradients when it is made.
    inputs.parameters.gradients = Buffer<float>(inputs.device, inputs.parameters.layout.size());
    Network network(inputs.device, net_, inputs.parameters, loss_.loss(),
                    BatchCapacity(inputs.batch_size, kLargestBatch));
    Scorer scorer(inputs.device, network, loss_.lambda().end);
    binpack::ReadEveryPosition(inputs.files, evaluation_data_, loss_.score_model(),
                               [&](std::span<const TrainingPosition> some) { scorer.Add(some); });
    return scorer.Finish();
  }

 private:
  Architecture net_;
  LossOptions loss_;
  binpack::TrainingDataOptions training_data_;
  binpack::EvaluationDataOptions evaluation_data_;
};

}  // namespace

std::unique_ptr<ModelKind> NewKind(const Architecture& net) {
  return std::make_unique<NnueKind>(net);
}

}  // namespace hone::nnue
