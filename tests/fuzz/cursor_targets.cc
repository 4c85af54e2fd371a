// The place in the data that a checkpoint holds, for each kind of model.

#include "commentary/kind.h"
#include "compute/cpu/cpu_device.h"
#include "fuzz/target.h"
#include "kge/named_model.h"
#include "kge/task.h"
#include "nnet/transfer.h"
#include "nnue/kind.h"
#include "policy/kind.h"
#include "speech/kind.h"
#include "support/parse_options.h"
#include "tasks/model_file.h"
#include "train/trainer_options.h"

namespace hone::fuzz {
namespace {

constexpr int64_t kBatch = 2;

Device& Host() {
  static const std::unique_ptr<Device> kDevice = cpu::NewDevice();
  return *kDevice;
}

// A task of nnet-train, with what it refers to.
class StoredRun {
 public:
  StoredRun(std::unique_ptr<ModelKind> (*new_kind)(const Model&), const std::string& model_name,
            const std::vector<std::string>& data, const std::string& line)
      : model_(ReadAnyModel(StoredFile(model_name))), kind_(new_kind(model_)) {
    trainer_.Register(options_, kind_->TrainerDefaults());
    kind_->Register(options_, ModelKind::Use::kTraining);
    testing::ApplyLine(fmt::format("--batch-size={} {}", kBatch, line), options_);
    trainer_.Finish(options_);
    parameters_.emplace(UploadModel(Host(), model_, kind_->layout()));
    for (const std::string& name : data) files_.push_back(StoredFile(name));
  }

  std::unique_ptr<Task> NewTask() {
    return kind_->NewTask({Host(), *parameters_, files_, kBatch, 1, &trainer_});
  }

 private:
  Model model_;
  std::unique_ptr<ModelKind> kind_;
  OptionSet options_;
  TrainerOptions trainer_;
  std::optional<Parameters> parameters_;
  std::vector<std::string> files_;
};

Task& NnueTask() {
  static StoredRun run(
      [](const Model& model) {
        return nnue::NewKind(nnue::Architecture::FromHeader(model.header, model.source));
      },
      "nnue-simple.model", {"games.binpack"},
      "--filter=none --validation-fraction=0 --jitter-lambda-batch=0.1 "
      "--jitter-decay-lambda-batch=0.9");
  static const std::unique_ptr<Task> kTask = run.NewTask();
  return *kTask;
}

// A new one each time, as a window of games cannot move back.
Task& PolicyTask() {
  static StoredRun run(policy::NewKind, "policy.model", {"games.pgn", "games.pgn"},
                       "--validation-fraction=0 --window-total-games=6 --window-size=2 "
                       "--window-interval=1 --window-steps=3");
  static std::unique_ptr<Task> task;
  task = run.NewTask();
  return *task;
}

Task& CommentaryTask() {
  static StoredRun run(commentary::NewKind, "commentary.model", {"comments"}, "");
  static const std::unique_ptr<Task> kTask = run.NewTask();
  return *kTask;
}

Task& SpeechTask() {
  static StoredRun run(speech::NewKind, "nnet3.model", {"frames.egs"}, "--validation-fraction=0");
  static const std::unique_ptr<Task> kTask = run.NewTask();
  return *kTask;
}

Task& GraphTask() {
  static const kge::NamedModel kStored = kge::NamedModel::Read(StoredFile("kge.model"));
  static Parameters parameters = UploadModel(Host(), kStored.model, kStored.net.MakeLayout());
  static const kge::ObjectiveOptions kObjective;
  static kge::GraphTask task(
      {Host(), kStored.net, parameters, kStored.graph, kObjective, {}, kBatch, 1});
  return task;
}

template <Task& (*kTask)()>
Seeds CursorSeeds() {
  Task& task = kTask();
  Seeds seeds;
  for (int step = 0; step < 4; ++step) {
    seeds.push_back(task.Cursor());
    task.NextBatch(kBatch, 0);
  }
  return seeds;
}

template <Task& (*kTask)()>
void RunCursor(const std::string& bytes) {
  Task& task = kTask();
  task.Seek(bytes);
  for (int step = 0; step < 2; ++step) task.NextBatch(kBatch, 0);
}

template <Task& (*kTask)()>
constexpr Target kCursor = {CursorSeeds<kTask>, RunCursor<kTask>};

}  // namespace

Targets CursorTargets() {
  return {{"nnue-cursor", kCursor<NnueTask>},
          {"policy-cursor", kCursor<PolicyTask>},
          {"commentary-cursor", kCursor<CommentaryTask>},
          {"speech-cursor", kCursor<SpeechTask>},
          {"graph-cursor", kCursor<GraphTask>}};
}

}  // namespace hone::fuzz
