#pragma once

#include <optional>
#include <vector>

#include "base/stopwatch.h"
#include "train/metric_log.h"
#include "train/stepper.h"

namespace hone {

// Gathers the results of steps, and tells the console and --log-dir about them.
class Reporter {
 public:
  explicit Reporter(const StepperInputs& inputs);

  void LogPlan(const std::string& schedule) const;
  // Opens --log-dir for a run that stands at `step`, whose validation may still be to come.
  void Open(int64_t step, bool validated);
  // Throughput is measured from here on.
  void StartClock() { since_entry_.Restart(); }

  void Add(const StepResult& result);
  // Logs the means since the last call, if there were steps.
  void LogTraining(int64_t step);
  // Adds the histograms of the weights, which are the ones that were scored.
  void LogValidation(int64_t step, const std::vector<double>& metrics);
  void LogWeights(int64_t step) { LogHistograms(training_, step); }

  // The mean over the last log interval; a shorter one is taken together with the one before.
  std::optional<double> train_loss() const { return train_loss_; }

  void List(SavedState& state);

 private:
  void AddRate(std::vector<Scalar>& scalars) const;
  void LogHistograms(std::optional<MetricLog>& log, int64_t step) const;

  StepperInputs in_;
  std::vector<std::string> tags_;
  std::optional<MetricLog> training_;
  std::optional<MetricLog> validation_;
  // Of the steps since the last training entry.
  std::vector<double> sums_;
  double weight_ = 0;
  double gradient_norms_ = 0;
  int64_t steps_ = 0;
  // Of those among them that this process made.
  int64_t timed_examples_ = 0;
  Stopwatch since_entry_;
  double rate_ = 0;
  std::optional<double> train_loss_;
  double last_weight_ = 0;
};

}  // namespace hone
