#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/ranks.h"
#include "optim/parameters.h"
#include "train/task.h"

namespace hone {

struct TrainerOptions;

struct TaskInputs {
  Device& device;
  Parameters& parameters;
  std::vector<std::string> files;
  // For each rank.
  int64_t batch_size;
  uint64_t seed;
  // Those of nnet-train; null elsewhere.
  const TrainerOptions* trainer = nullptr;
  Ranks& ranks = Ranks::Alone();
};

// What nnet-train and nnet-evaluate need from the kind of model that they were given. One is made
// for a model file's header; tasks/ has the table.
class ModelKind {
 public:
  enum class Use { kTraining, kEvaluation };

  virtual ~ModelKind() = default;

  // Adds the options of its data and its loss. `options` must outlive this.
  virtual void Register(OptionSet& options, Use use) = 0;
  // Defaults for the loop's options with which this model trains well.
  virtual OptionValues TrainerDefaults() const = 0;

  // These come after the options are parsed.
  virtual Layout layout() const = 0;
  // Models that its options name, which the output must not replace.
  virtual std::vector<std::string> OtherModels() const { return {}; }
  virtual std::unique_ptr<Task> NewTask(const TaskInputs& inputs) const = 0;
  // The keys under which nnet-evaluate prints the first metrics of Evaluate, such as "accuracy".
  virtual std::vector<std::string> EvaluationKeys() const { return {"loss"}; }
  // Scores every example of the files once.
  virtual Evaluation Evaluate(const TaskInputs& inputs) const = 0;
};

}  // namespace hone
