#include "train/validator.h"

#include <algorithm>
#include <cmath>

#include "base/exception.h"
#include "base/log.h"
#include "base/signals.h"
#include "compute/cpu/cpu_device.h"
#include "optim/saved_state.h"
#include "train/agreement.h"

namespace hone {
namespace {

// Between pieces of this many batches, a validation gives way to a signal.
constexpr int64_t kBatchesPerPiece = 16;

// A slow task may give way within a piece, which must not cost the checkpoint.
std::optional<Evaluation> ScoreUnlessStopped(Task& task, int64_t first, int64_t count) {
  try {
    return task.Validate(first, count);
  } catch (const Stopped&) {
    return std::nullopt;
  }
}

}  // namespace

Validator::Validator(const StepperInputs& inputs, Stepper& stepper, Reporter& reporter)
    : in_(inputs),
      stepper_(stepper),
      reporter_(reporter),
      traits_(in_.task.traits()),
      host_(cpu::NewDevice()) {
  if (*in_.options.keep_best) best_weights_ = Buffer<float>(*host_, in_.parameters.layout.size());
}

// Goes round to the first example after the last.
std::optional<std::vector<double>> Validator::Score(int64_t first, int64_t count) {
  const int64_t size = in_.task.validation_examples();
  const Share own = in_.ranks().ShareOf(count);
  // The metrics, then their weight.
  std::vector<double> sums(traits_.Validated().size() + 1);
  int64_t done = 0;
  while (done < own.count && StopSignal() == 0) {
    const int64_t start = (first + own.first + done) % size;
    const int64_t piece =
        std::min({own.count - done, size - start, kBatchesPerPiece * in_.options.batch_size});
    const std::optional<Evaluation> part = ScoreUnlessStopped(in_.task, start, piece);
    if (!part) break;
    const double weight = part->weight > 0 ? part->weight : part->examples;
    for (size_t i = 0; i + 1 < sums.size() && weight > 0; ++i)
      sums[i] += part->metrics.at(i) * weight;
    sums.back() += weight;
    done += piece;
  }
  if (OnAnyRank(in_.ranks(), done < own.count)) return std::nullopt;
  in_.ranks().Sum(sums);
  std::vector<double> means(sums.begin(), sums.end() - 1);
  for (double& mean : means) mean /= sums.back();
  return means;
}

bool Validator::Validate(int64_t step, bool is_last, bool counts) {
  const int64_t size = in_.task.validation_examples();
  const int64_t rolling = in_.options.rolling_validation;
  const int64_t count = rolling > 0 && !is_last ? std::min(rolling, size) : size;
  const int64_t first = step / in_.plan.validation_interval % size * count % size;

  // Between steps the gradients are zero, so the raw weights can wait in their place.
  const Buffer<float>& weights = in_.parameters.weights;
  const Buffer<float>& parked = in_.parameters.gradients;
  if (stepper_.publishes()) {
    in_.device.Copy(parked.data(), weights.data(), weights.bytes());
    stepper_.Publish();
  }
  const std::optional<std::vector<double>> metrics = Score(first, count);
  if (metrics) {
    loss_ = metrics->front();
    if (!std::isfinite(*loss_ + (*metrics)[traits_.selection_metric])) {
      Fail("step {}: the validation loss is not finite", step);
    }
    reporter_.LogValidation(step, *metrics);
    if (counts) Judge(step, *metrics);
  }
  if (stepper_.publishes()) {
    in_.device.Copy(weights.data(), parked.data(), weights.bytes());
    parked.Zero();
  }
  return metrics.has_value();
}

void Validator::Judge(int64_t step, const std::vector<double>& metrics) {
  const double figure = metrics[traits_.selection_metric] * (traits_.higher_is_better ? -1 : 1);
  if (step < in_.plan.steps) stepper_.Observe(figure);
  ++since_best_;
  if (best_figure_ && figure >= *best_figure_) return;
  best_figure_ = figure;
  best_loss_ = metrics.front();
  best_step_ = step;
  since_best_ = 0;
  if (best_weights_.size() > 0) {
    in_.device.Download(best_weights_.data(), in_.parameters.weights.data(), best_weights_.bytes());
  }
}

bool Validator::OutOfPatience() const {
  return in_.options.early_stopping > 0 && since_best_ >= in_.options.early_stopping;
}

void Validator::RestoreBest() {
  if (best_weights_.size() == 0) return;
  in_.device.Upload(in_.parameters.weights.data(), best_weights_.data(), best_weights_.bytes());
  loss_ = best_loss_;
  if (best_step_ == 0) return Warn("Keeping the starting model: no later one validated better");
  Log("Keeping the model of step {}, which validated best", best_step_);
}

void Validator::List(SavedState& state) {
  state.Add("best-weights", *host_, best_weights_);
  state.Add("valid-loss", &loss_);
  state.Add("best-figure", &best_figure_);
  state.Add("best-loss", &best_loss_);
  state.Add("best-step", &best_step_);
  state.Add("since-best", &since_best_);
}

}  // namespace hone
