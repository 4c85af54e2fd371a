#pragma once

// What kge-train-kvsall does.

#include <string>

#include "compute/device_options.h"
#include "kge/initialize.h"
#include "kge/task.h"
#include "train/site.h"
#include "train/trainer_options.h"

namespace hone::kge {

class GraphTrainer {
 public:
  // Registers all options, with defaults that train a good model. `options` must outlive this.
  explicit GraphTrainer(OptionSet& options);
  GraphTrainer(const GraphTrainer&) = delete;
  GraphTrainer& operator=(const GraphTrainer&) = delete;

  // These come after the options are parsed.
  bool forward_only() const { return forward_only_; }
  void Train(const std::string& graph_name, const std::string& model_name, uint64_t seed);
  // Prints the loss of one pass over the training split.
  void ReportLoss(const std::string& graph_name, uint64_t seed);

 private:
  struct Start;
  Start Load(const std::string& graph_name, uint64_t seed, const Site& site);
  Model ReadInitialModel();
  void FinishOptions();
  void FinishLoopOptions(bool can_validate);

  OptionSet& options_;
  Architecture net_;
  InitOptions init_;
  std::string initial_model_;
  bool forward_only_ = false;
  ObjectiveOptions objective_;
  GraphOptions reading_;
  TrainerOptions loop_;
  ValidationOptions validation_;
  double validation_epochs_ = 5;
  double warmup_epochs_ = 0;
  DeviceOptions device_;
};

}  // namespace hone::kge
