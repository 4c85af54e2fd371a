#include "train/updater.h"

#include <cmath>
#include <utility>

#include "base/log.h"

namespace hone {
namespace {

// Ranks would each list other rows of a sparse table, so they update all.
std::vector<SparseTable> SparseTablesOf(const StepperInputs& run) {
  if (run.cluster == nullptr) return run.task.sparse_tables();
  if (run.options.optimizer.AsksForSparse()) {
    FailUsage("--sparse-updates works in one process only; ranks update every row");
  }
  return {};
}

}  // namespace

Updater::Updater(const StepperInputs& run, Device& device, Parameters& parameters)
    : run_(run),
      traits_(run.task.traits()),
      schedule_(run.options.schedule, run.plan.planned_steps(), run.plan.steps_per_epoch,
                run.plan.step_scale),
      optimizer_(device, parameters, run.options.optimizer, traits_.skip_non_finite,
                 SparseTablesOf(run)) {
  if (run.options.average.window > 0) {
    average_.emplace(device, parameters, run.options.average,
                     std::max(1.0, std::ceil(run.plan.steps_per_pass)));
  }
}

// Scaled counts of steps are places in the plan, and move with it.
int64_t Updater::ShiftOfSteps() const {
  return run_.options.cluster.scale_with_ranks ? 0 : run_.plan.shift;
}

double Updater::RateAfter(int64_t done) const {
  return *run_.options.optimizer.learning_rate *
         schedule_.Factor(done + run_.plan.shift, ShiftOfSteps());
}

double Updater::Begin(int64_t done, double batch_weight) {
  // Not in the constructor, after which a resumed run may still change its plan.
  if (!std::exchange(has_begun_, true)) schedule_.WarnIfCutShort(ShiftOfSteps());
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
