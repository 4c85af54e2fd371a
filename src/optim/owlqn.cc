#include "optim/owlqn.h"

#include <algorithm>
#include <cmath>

#include "compute/map.h"
#include "optim/saved_state.h"

namespace hone {
namespace {

// A step must gain this share of what the slope promises.
constexpr float kDemandedGain = 1e-4;
constexpr int kMostHalvings = 20;

}  // namespace

Owlqn::Owlqn(Device& device, Parameters& parameters, const OptimizerOptions& options)
    : device_(device),
      parameters_(parameters),
      options_(options),
      blocks_(device, SettingsOfBlocks(options.Adjust(parameters.layout))),
      total_(device, 1),
      pairs_(*options.history) {
  const auto vector = [&] { return Buffer<float>(device, parameters.layout.size()); };
  for (Buffer<float>* buffer : {&point_, &gradient_, &slope_, &direction_}) *buffer = vector();
  for (Pair& pair : pairs_) pair = {vector(), vector()};
}

template <class Op>
double Owlqn::Sum(const Op& op) {
  total_.Zero();
  Map(device_, ExtentOf(parameters_.layout), op, total_.data());
  return total_.Download().front();
}

double Owlqn::Dot(const Buffer<float>& x, const Buffer<float>& y) {
  return Sum(DotOp{x.data(), y.data()});
}

void Owlqn::Combine(const Buffer<float>& out, double a, const Buffer<float>& x, double b,
                    const Buffer<float>& y) {
  Map(device_, ExtentOf(parameters_.layout),
      CombineOp{out.data(), static_cast<float>(a), x.data(), static_cast<float>(b), y.data()});
}

Penalty Owlqn::penalty() const {
  return {blocks_.data(), static_cast<float>(*options_.l1), static_cast<float>(*options_.l2)};
}

// Leaves the smooth part's gradient in the gradients. NaN if that is not finite.
std::optional<double> Owlqn::Evaluate(Objective objective) {
  parameters_.gradients.Zero();
  const std::optional<Value> value = objective();
  if (!value) return std::nullopt;
  Map(device_, ExtentOf(parameters_.layout),
      SmoothGradientOp{penalty(), parameters_.gradients.data(), parameters_.weights.data(),
                       static_cast<float>(value->gradient_factor)});
  return value->loss + Taint(value->loss + Dot(parameters_.gradients, parameters_.gradients));
}

// The two-loop recursion of L-BFGS. With no pairs, the direction is downhill and has length 1.
void Owlqn::FindDirection() {
  const auto size = static_cast<int64_t>(pairs_.size());
  const int64_t count = std::min(pair_count_, size);
  const auto pair = [&](int64_t age) -> Pair& { return pairs_[(pair_count_ - 1 - age) % size]; };
  Combine(direction_, count == 0 ? -1 / std::sqrt(slope_squares_) : -1, slope_, 0, slope_);
  if (count == 0) return;
  std::vector<double> curvatures(count);
  std::vector<double> shares(count);
  for (int64_t age = 0; age < count; ++age) {
    curvatures[age] = Dot(pair(age).move, pair(age).gradient_change);
    shares[age] = Dot(pair(age).move, direction_) / curvatures[age];
    Combine(direction_, 1, direction_, -shares[age], pair(age).gradient_change);
  }
  const double scale = curvatures[0] / Dot(pair(0).gradient_change, pair(0).gradient_change);
  Combine(direction_, scale, direction_, 0, direction_);
  for (int64_t age = count - 1; age >= 0; --age) {
    const double back = Dot(pair(age).gradient_change, direction_) / curvatures[age];
    Combine(direction_, 1, direction_, shares[age] - back, pair(age).move);
  }
}

Owlqn::Outcome Owlqn::SearchLine(Objective objective) {
  FindDirection();
  float* weights = parameters_.weights.data();
  for (int halvings = 0; halvings <= kMostHalvings; ++halvings) {
    Map(device_, ExtentOf(parameters_.layout),
        TrialPointOp{penalty(), weights, point_.data(), direction_.data(), slope_.data(),
                     std::ldexp(1.0F, -halvings)});
    const std::optional<double> loss = Evaluate(objective);
    if (!loss) return Outcome::kGivenUp;
    const double excess =
        Sum(ExcessOp{penalty(), weights, point_.data(), slope_.data(), kDemandedGain});
    if (*loss - *loss_ + excess < 0) {
      Accept(*loss);
      return Outcome::kMoved;
    }
  }
  return Outcome::kNoDescent;
}

void Owlqn::Accept(double loss) {
  // The old point's vectors serve as scratch, so that a useless pair displaces no good one.
  Combine(point_, 1, parameters_.weights, -1, point_);
  Combine(gradient_, 1, parameters_.gradients, -1, gradient_);
  if (Dot(point_, gradient_) > 0) {
    const Pair& pair = pairs_[pair_count_++ % pairs_.size()];
    device_.Copy(pair.move.data(), point_.data(), point_.bytes());
    device_.Copy(pair.gradient_change.data(), gradient_.data(), gradient_.bytes());
  }
  device_.Copy(point_.data(), parameters_.weights.data(), point_.bytes());
  device_.Copy(gradient_.data(), parameters_.gradients.data(), gradient_.bytes());
  loss_ = loss;
}

Owlqn::Outcome Owlqn::Advance(Objective objective) {
  if (!loss_) {
    const std::optional<double> loss = Evaluate(objective);
    if (!loss) return Outcome::kGivenUp;
    if (!std::isfinite(*loss)) return Outcome::kNotFinite;
    device_.Copy(point_.data(), parameters_.weights.data(), point_.bytes());
    device_.Copy(gradient_.data(), parameters_.gradients.data(), gradient_.bytes());
    loss_ = loss;
  }
  slope_squares_ = Sum(PseudoGradientOp{penalty(), slope_.data(), gradient_.data(), point_.data()});
  if (!first_slope_squares_) first_slope_squares_ = slope_squares_;
  if (slope_squares_ <= std::pow(*options_.tolerance, 2) * *first_slope_squares_) {
    return Outcome::kConverged;
  }
  const Outcome outcome = SearchLine(objective);
  if (outcome != Outcome::kNoDescent || pair_count_ == 0) return outcome;
  pair_count_ = 0;  // The remembered curvature may be what misleads.
  return SearchLine(objective);
}

Owlqn::Outcome Owlqn::Iterate(Objective objective) {
  device_.Copy(point_.data(), parameters_.weights.data(), point_.bytes());
  const Outcome outcome = Advance(objective);
  device_.Copy(parameters_.weights.data(), point_.data(), point_.bytes());
  parameters_.gradients.Zero();
  return outcome;
}

void Owlqn::List(SavedState& state) {
  state.Add("owlqn-gradient", device_, gradient_);
  for (size_t i = 0; i < pairs_.size(); ++i) {
    state.Add("owlqn-move-" + std::to_string(i), device_, pairs_[i].move);
    state.Add("owlqn-gradient-change-" + std::to_string(i), device_, pairs_[i].gradient_change);
  }
  state.Add("owlqn-pairs", &pair_count_);
  state.Add("owlqn-loss", &loss_);
  state.Add("owlqn-first-slope", &first_slope_squares_);
}

}  // namespace hone
