#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "train/reporter.h"
#include "train/stepper.h"

namespace hone {

// Scores the weights that would be saved, and remembers the best of them.
class Validator {
 public:
  Validator(const StepperInputs& inputs, Stepper& stepper, Reporter& reporter);

  bool has_data() const { return in_.task.validation_examples() > 0; }

  // False if a signal came first. The last validation of a call scores every example. Only one that
  // `counts` may change the course of the run.
  bool Validate(int64_t step, bool is_last, bool counts);

  bool OutOfPatience() const;
  // Of the model that the last validation scored, or that RestoreBest brought back.
  std::optional<double> loss() const { return loss_; }
  // Under --keep-best, overwrites the weights with the best ones.
  void RestoreBest();

  void List(SavedState& state);

 private:
  std::optional<std::vector<double>> Score(int64_t first, int64_t count);
  void Judge(int64_t step, const std::vector<double>& metrics);

  StepperInputs in_;
  Stepper& stepper_;
  Reporter& reporter_;
  TaskTraits traits_;
  std::unique_ptr<Device> host_;
  Buffer<float> best_weights_;
  std::optional<double> loss_;
  std::optional<double> best_figure_;
  double best_loss_ = 0;
  int64_t best_step_ = 0;
  int64_t since_best_ = 0;
};

}  // namespace hone
