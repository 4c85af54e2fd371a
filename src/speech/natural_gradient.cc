#include "speech/natural_gradient.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "compute/map.h"
#include "optim/saved_state.h"
#include "speech/preconditioner.h"
#include "speech/update_kernels.h"

namespace hone::speech {
namespace {

// Every step up to this one, from 0, refreshes the estimates.
constexpr int64_t kLastEarlyStep = 10;
// Room for the rows in the number of a step.
constexpr int kRowBits = 36;

void Check(const kaldi::NaturalGradientSettings& given) {
  if (given.rank_in > 0 && given.rank_out > 0 && given.update_period > 0 && given.history > 0 &&
      given.alpha_in >= 0 && given.alpha_out >= 0) {
    return;
  }
  Fail(
      "natural gradient: expected ranks, update period and history above 0 and alphas of 0 or "
      "more, found ranks {} and {}, period {}, history {}, alphas {} and {}",
      given.rank_in, given.rank_out, given.update_period, given.history, given.alpha_in,
      given.alpha_out);
}

// A side of one column is left as it is.
std::optional<Preconditioner> SideOf(Device& device, PreconditionerSettings settings,
                                     float* scale) {
  settings.rank = std::min(settings.rank, settings.dim - (settings.has_ones ? 0 : 1));
  if (settings.rank == 0) return std::nullopt;
  return Preconditioner(device, settings, scale);
}

}  // namespace

class NaturalGradient::State {
 public:
  State(Device& device, const kaldi::NaturalGradientSettings& settings, int input_dim,
        int output_dim, bool has_bias)
      : device_(device),
        period_(settings.update_period),
        scales_(device, std::vector{1.0F, 1.0F}),
        input_(SideOf(device,
                      {input_dim, has_bias, settings.rank_in, settings.alpha_in, settings.history},
                      scales_.data())),
        output_(SideOf(device,
                       {output_dim, false, settings.rank_out, settings.alpha_out, settings.history},
                       scales_.data() + 1)) {
    if (input_) sides_.push_back(&*input_);
    if (output_) sides_.push_back(&*output_);
    scratch_ = Buffer<float>(device, std::max(input_ ? int64_t{output_dim} * input_->rank() : 0,
                                              output_ ? int64_t{input_dim} * output_->rank() : 0));
  }

  // Adds the sides that have a refresh to finish.
  void Fetch(std::vector<Preconditioner*>& due) {
    if (!std::exchange(refreshing_, false)) return;
    if (!std::ranges::all_of(sides_, &Preconditioner::Fetch)) return;
    due.insert(due.end(), sides_.begin(), sides_.end());
    ++steps_;
  }

  uint64_t BeginStep(int64_t rows) {
    for (Preconditioner* side : sides_) generation_ += side->Reserve(rows) ? 1 : 0;
    if (steps_ <= 1) ++generation_;
    refreshing_ = steps_ <= kLastEarlyStep || (steps_ - kLastEarlyStep) % period_ == 0;
    if (!refreshing_) ++steps_;
    return ((generation_ << kRowBits) + rows) * 2 + (refreshing_ ? 1 : 0);
  }

  void Precondition(const AffineRows& rows, const Matrix& weights, const Matrix& bias) {
    if (input_) {
      Measure(*input_, rows.inputs);
      input_->ApplyToRows(weights, bias, scratch_.data());
    }
    if (output_) {
      Measure(*output_, {&rows.output_gradient, 1});
      output_->ApplyToColumns(weights, scratch_.data());
      if (bias) output_->ApplyToRows(bias, {}, scratch_.data());
    }
    Rescale(weights);
    if (bias) Rescale(bias);
  }

  void List(const std::string& prefix, SavedState& state) {
    state.Add(prefix + ".steps", &steps_);
    if (input_) input_->List(prefix + ".input", state);
    if (output_) output_->List(prefix + ".output", state);
  }

 private:
  void Measure(Preconditioner& side, std::span<const Matrix> parts) const {
    if (steps_ == 0) return side.MeasureFirst(parts);
    side.Measure(parts, refreshing_);
  }

  void Rescale(const Matrix& gradient) {
    Map(device_, {gradient.rows, gradient.cols, gradient.aligned()},
        RescaleOp{gradient, scales_.data()});
  }

  Device& device_;
  int period_;
  Buffer<float> scales_;
  std::optional<Preconditioner> input_;
  std::optional<Preconditioner> output_;
  std::vector<Preconditioner*> sides_;
  Buffer<float> scratch_;
  // A step that refreshes counts only once its rows have proved finite.
  int64_t steps_ = 0;
  bool refreshing_ = false;
  // Advances when a buffer moves, and before and after a first step.
  uint64_t generation_ = 0;
};

NaturalGradient::NaturalGradient(Device& device, const kaldi::NaturalGradientSettings& settings,
                                 int input_dim, int output_dim, bool has_bias) {
  Check(settings);
  state_ = std::make_unique<State>(device, settings, input_dim, output_dim, has_bias);
}

NaturalGradient::~NaturalGradient() = default;

void NaturalGradient::Settle(std::span<NaturalGradient* const> layers) {
  std::vector<Preconditioner*> due;
  for (NaturalGradient* layer : layers) layer->state_->Fetch(due);
  cpu::RunTasks(due.size(), [&](int64_t side) { due[side]->Solve(); });
  for (Preconditioner* side : due) side->Install();
}

uint64_t NaturalGradient::BeginStep(int64_t rows) { return state_->BeginStep(rows); }

void NaturalGradient::Precondition(const AffineRows& rows, const Matrix& weights_gradient,
                                   const Matrix& bias_gradient) {
  state_->Precondition(rows, weights_gradient, bias_gradient);
}

void NaturalGradient::List(const std::string& prefix, SavedState& state) {
  state_->List(prefix, state);
}

}  // namespace hone::speech
