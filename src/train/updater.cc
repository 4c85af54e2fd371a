#include "train/updater.h"

#include <cmath>

#include "base/log.h"

namespace hone {

// Ranks would each list other rows of a sparse table, so they update all.
Updater::Updater(const StepperInputs& run, Device& device, Parameters& parameters)
    : run_(run),
      traits_(run.task.traits()),
      schedule_(run.options.schedule, run.plan.planned_steps(), run.plan.steps_per_epoch,
                run.plan.step_scale),
      optimizer_(device, parameters, run.options.optimizer, traits_.skip_non_finite,
                 run.cluster != nullptr ? std::vector<SparseTable>() : run.task.sparse_tables()) {
  schedule_.WarnIfCutShort();
  if (run.options.average.window > 0) {
    average_.emplace(device, parameters, run.options.average,
                     std::max(1.0, std::ceil(run.plan.steps_per_pass)));
  }
}

double Updater::RateAfter(int64_t done) const {
  return *run_.options.optimizer.learning_rate * schedule_.Factor(done + run_.plan.shift);
}

double Updater::Begin(int64_t done, double batch_weight) {
  const double rate = RateAfter(done);
  optimizer_.BeginStep(done + 1, rate, GradientFactor(traits_, batch_weight));
  if (average_) average_->BeginStep();
  return rate;
}

void Updater::AddToAverage() {
  if (average_) average_->Add();
}

void Updater::End() {
  if (average_) average_->EndStep();
}

void Updater::Observe(double loss) {
  if (!schedule_.Observe(loss)) return;
  Log("Validation has stopped improving: the rate drops to {:g}", RateAfter(run_.plan.steps));
}

void Updater::List(SavedState& state) {
  schedule_.List(state);
  optimizer_.List(state);
  if (average_) average_->List(state);
}

}  // namespace hone
