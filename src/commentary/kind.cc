#include "commentary/kind.h"

#include <algorithm>
#include <filesystem>

#include "base/log.h"
#include "base/machine.h"
#include "base/option_values.h"
#include "commentary/architecture.h"
#include "commentary/corpus.h"
#include "commentary/decoder.h"
#include "commentary/tower_cache.h"
#include "games/permutation.h"
#include "io/shared_input.h"
#include "train/batch_capacity.h"
#include "train/cursor.h"

namespace hone::commentary {
namespace {

constexpr int64_t kLargestBatch = 1 << 16;

struct TaskOptions {
  DecoderOptions decoder;
  std::optional<ByteSize> tower_cache;
  std::vector<std::string> validation_data;
  int64_t validation_size = 5120;
  // Only scores, each comment once. They then come in the order of the files, in which neighbours
  // share a position.
  bool is_one_pass = false;

  uint64_t TowerCacheBytes(const Device& device) const {
    constexpr uint64_t kUsual = uint64_t{4} << 30;
    if (tower_cache) return tower_cache->bytes;
    return device.is_gpu() ? kUsual : FitToMemory(kUsual, 4);
  }
};

std::vector<DataFile> AsValidation(std::vector<DataFile> files) {
  for (DataFile& file : files) file.part = kValidation;
  return files;
}

std::vector<DataFile> TrainingFiles(const std::vector<std::string>& names,
                                    const std::vector<std::string>& validation_names) {
  std::vector<DataFile> files = ListDataFiles(names);
  if (validation_names.empty()) return files;
  const std::vector<DataFile> held_out = AsValidation(ListDataFiles(validation_names));
  std::erase_if(files, [&](const DataFile& file) {
    return file.part == kValidation || std::ranges::any_of(held_out, [&](const DataFile& other) {
             std::error_code no_file;
             return std::filesystem::equivalent(file.name, other.name, no_file);
           });
  });
  files.insert(files.end(), held_out.begin(), held_out.end());
  return files;
}

class CommentaryTask : public Task {
 public:
  CommentaryTask(const Commentator& model, const TaskOptions& options, const TaskInputs& inputs,
                 const std::vector<DataFile>& files)
      : device_(inputs.device),
        ranks_(inputs.ranks),
        options_(options),
        seed_(inputs.seed),
        batch_size_(BatchCapacity(inputs.batch_size, kLargestBatch)),
        model_fingerprint_(model.fingerprint),
        corpus_(files, model.vocabulary, model.shape.max_length),
        most_tokens_(corpus_.TokensFor(MostComments())),
        tower_(device_, model.tower, MostComments(), options.TowerCacheBytes(device_),
               corpus_.positions().size()),
        decoder_(device_, model.shape, inputs.parameters, FittedToData(options.decoder),
                 MostComments(), most_tokens_) {}

  void LogData() const {
    if (corpus_.size(kTraining) == 0)
      Fail("expected examples to train on, found only held-out ones");
    Log("{} comments for training, and {} of {} held-out ones for validation. The tower's outputs "
        "are kept for {} of {} positions (--tower-cache)",
        corpus_.size(kTraining), validation_examples(), corpus_.size(kValidation),
        tower_.capacity(), corpus_.positions().size());
  }

  TaskTraits traits() const override {
    return {.metrics = {"loss/commentary loss", "accuracy/commentary accuracy"},
            .rate_tag = "parameters/commentary learning rate",
            .gradient_scale = kGradientScale};
  }
  double examples_per_pass() const override { return corpus_.size(kTraining); }

  // A comment that finds no room misses this pass, so that no rank need look at another's share.
  Batch NextBatch(int64_t examples, double /*progress*/) override {
    const int64_t first = std::exchange(taken_, taken_ + examples);
    return Send(kTraining, Random(seed_, "comments"), first, ranks_.ShareOf(examples));
  }
  void Step(double* metrics) override { decoder_.Step(tower_.encodings(), metrics); }

  int64_t validation_examples() const override {
    return std::min(options_.validation_size, corpus_.size(kValidation));
  }

  Evaluation Validate(int64_t first, int64_t count) override {
    const Buffer<double> sums(device_, Metric::kCount);
    Evaluation result;
    while (result.examples < count) {
      const Batch batch = Send(kValidation, Random(0, "validation"), first + result.examples,
                               {0, std::min<int64_t>(batch_size_, count - result.examples)});
      decoder_.Evaluate(tower_.encodings(), sums.data());
      result.examples += batch.examples;
      result.weight += batch.weight;
    }
    for (const double sum : sums.Download()) result.metrics.push_back(sum / result.weight);
    return result;
  }

  std::string Cursor() const override { return FormatValue(taken_); }
  void Seek(const std::string& cursor) override { taken_ = ParseCursor(cursor, 1)[0]; }

  OptionValues Identity() const override {
    OptionValues identity = ValuesOf(options_.decoder);
    identity["validation-size"] = FormatValue(validation_examples());
    identity["data"] = fmt::format("{:016x}", corpus_.fingerprint());
    identity["tower and vocabulary"] = fmt::format("{:016x}", model_fingerprint_);
    return identity;
  }

  void LogSummary() const override {
    auto computed = static_cast<double>(tower_.computed());
    ranks_.Sum({&computed, 1});
    Log("The tower ran on {:.0f} positions", computed);
  }

 private:
  int MostComments() const {
    return options_.is_one_pass ? std::min<int64_t>(batch_size_, validation_examples())
                                : batch_size_;
  }

  DecoderOptions FittedToData(DecoderOptions options) const {
    options.mean_length = corpus_.mean_length();
    return options;
  }

  // Sends a share, or as much as there is room for, of the batch at place `first` of an endless
  // series of shuffled passes.
  Batch Send(Part part, const Random& order, int64_t first, Share share) {
    if (share.count == 0) return {};
    const int64_t size = corpus_.size(part);
    std::vector<Comment> comments;
    comments.reserve(share.count);
    std::vector<Subject*> subjects;
    int64_t room = most_tokens_;
    for (int64_t place = first + share.first; place < first + share.end(); ++place) {
      const Comment comment =
          corpus_.At(part, options_.is_one_pass
                               ? place
                               : games::Permute(place % size, size, order.Fork(place / size)));
      room -= std::ssize(comment.tokens);
      if (room < 0) break;
      subjects.push_back(&comments.emplace_back(comment).subject);
    }
    tower_.Place(corpus_.positions(), subjects);
    const SentComments sent =
        decoder_.Send(comments, Random(seed_, "dropout").Fork(first), share.first);
    return {sent.shape, std::ssize(comments), static_cast<double>(sent.tokens)};
  }

  Device& device_;
  Ranks& ranks_;
  TaskOptions options_;
  uint64_t seed_;
  int batch_size_;
  uint64_t model_fingerprint_;
  Corpus corpus_;
  int64_t most_tokens_;
  TowerCache tower_;
  Decoder decoder_;
  int64_t taken_ = 0;
};

class CommentaryKind : public ModelKind {
 public:
  explicit CommentaryKind(const Model& model) : model_(model) {}

  void Register(OptionSet& options, Use use) override {
    options.Section("Commentary");
    if (use == Use::kEvaluation) return options_.decoder.RegisterLoss(options);
    options_.decoder.Register(options);
    options.Add("tower-cache", &options_.tower_cache,
                "Device memory in which the tower's outputs are kept; those that do not fit are "
                "computed each time. It changes no result. By default 4G, but on a CPU at most a "
                "quarter of the memory");
    options.AddRepeated("validation-data", &options_.validation_data,
                        "Chunks to validate on, in place of those that DATA holds out");
    options.Add("validation-size", &options_.validation_size, 1, 1e15,
                "Most held-out comments that are scored, the same ones each time");
  }

  OptionValues TrainerDefaults() const override {
    return {{"batch-size", "512"},      {"epochs", "50"},    {"optimizer", "adam"},
            {"learning-rate", "0.001"}, {"epsilon", "1e-7"}, {"schedule", "cyclic"}};
  }

  Layout layout() const override { return model_.layout(); }

  std::unique_ptr<Task> NewTask(const TaskInputs& inputs) const override {
    for (const auto& names : {inputs.files, options_.validation_data}) {
      for (const std::string& name : names) CheckEveryRankCanRead(name, inputs.ranks);
    }
    auto task = std::make_unique<CommentaryTask>(
        model_, options_, inputs, TrainingFiles(inputs.files, options_.validation_data));
    task->LogData();
    return task;
  }

  std::vector<std::string> EvaluationKeys() const override { return {"loss", "accuracy"}; }

  Evaluation Evaluate(const TaskInputs& inputs) const override {
    TaskOptions once = {options_.decoder, ByteSize{0}, {}, INT64_MAX, /*is_one_pass=*/true};
    // There are none to copy.
    once.decoder.most_copied_gradients = INT64_MAX;
    CommentaryTask task(model_, once, inputs, AsValidation(ListDataFiles(inputs.files)));
    return task.Validate(0, task.validation_examples());
  }

 private:
  Commentator model_;
  TaskOptions options_;
};

}  // namespace

std::unique_ptr<ModelKind> NewKind(const Model& model) {
  return std::make_unique<CommentaryKind>(model);
}

}  // namespace hone::commentary
