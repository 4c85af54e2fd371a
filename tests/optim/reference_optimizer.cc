#include "reference_optimizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hone::testing {
namespace {

double Norm(const std::vector<double>& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

void LimitGroups(const Layout& layout, std::vector<double>& changes) {
  int64_t end = layout.size();
  for (size_t i = layout.segments().size(); i-- > 0;) {
    const Segment& first = layout.segments()[i];
    if (first.joins_previous) continue;
    const double norm = Norm({changes.begin() + first.offset, changes.begin() + end});
    const double scale = first.max_change > 0 ? std::min(1.0, first.max_change / norm) : 1;
    for (; end > first.offset; --end) changes[end - 1] *= scale;
  }
}

}  // namespace

ReferenceOptimizer::ReferenceOptimizer(const Layout& layout, std::span<const float> start,
                                       OptimizerOptions options)
    : o_(std::move(options)), layout_(o_.Adjust(layout)), weights_(layout.size()) {
  for (size_t i = 0; i < start.size(); ++i) weights_[i].w = weights_[i].slow = start[i];
  for (const Segment& segment : layout_.segments()) {
    for (int64_t i = 0; i < segment.size && segment.rate > 0; ++i) {
      Weight& x = weights_[segment.offset + i];
      x.segment = &segment;
      x.slow = std::clamp<double>(x.slow, -segment.clamp, segment.clamp);
    }
  }
}

double ReferenceOptimizer::AdamFamilyChange(Weight& x, double g, double rate) const {
  const double b1 = *o_.beta1;
  const double b2 = *o_.beta2;
  const double eps = *o_.epsilon;
  const bool corrects = o_.bias_correction.value_or(true);
  const double c1 = corrects ? 1 - std::pow(b1, t_) : 1;
  const double c2 = corrects ? 1 - std::pow(b2, t_) : 1;
  if (o_.method == Method::kRangerLite) {
    std::swap(x.m, x.other_m);
    x.m = b1 * b1 * x.m + (1 - b1 * b1) * g;
  } else {
    x.m = b1 * x.m + (1 - b1) * g;
  }
  if (o_.method == Method::kAdamax) {
    x.v = std::max(b2 * x.v, std::abs(g) + eps);
    return -rate / c1 * x.m / x.v;
  }
  x.v = b2 * x.v + (1 - b2) * g * g;
  if (o_.method == Method::kRangerLite) {
    return -rate / (1 - std::pow(b1, (t_ + 1) / 2 * 2)) * (2 * x.m - x.other_m) / std::sqrt(5) /
           (std::sqrt(x.v / c2) + eps);
  }
  if (o_.method != Method::kRanger) return -rate * x.m / c1 / (std::sqrt(x.v / c2) + eps);
  const double most = 2 / (1 - b2) - 1;
  const double r = most - 2 * t_ * std::pow(b2, t_) / c2;
  if (r <= 5) return -rate * x.m / c1;
  return -rate * std::sqrt(c2 * (r - 4) * (r - 2) * most / ((most - 4) * (most - 2) * r)) / c1 *
         x.m / (std::sqrt(x.v) + eps);
}

double ReferenceOptimizer::Change(Weight& x, double g, double rate) const {
  const double rho = o_.rho.value_or(0);
  const double eps = o_.epsilon.value_or(0);
  switch (o_.method) {
    case Method::kSgd:
      return -rate * g;
    case Method::kMomentum:
      if (o_.momentum_form == MomentumForm::kVelocity) return x.m = *o_.momentum * x.m - rate * g;
      x.m = *o_.momentum * x.m + g;
      return -rate * (o_.momentum_form == MomentumForm::kNesterov ? g + *o_.momentum * x.m : x.m);
    case Method::kKaldi:
      x.m = *o_.momentum * x.m - rate * g;
      return (1 - *o_.momentum) * x.m;
    case Method::kAdaGrad:
      x.v += g * g;
      return -rate * g / (std::sqrt(x.v) + eps);
    case Method::kDecayedAdaGrad:
      x.v = t_ == 1 ? g * g : rho * x.v + (1 - rho) * g * g;
      return -rate * g / std::sqrt(x.v + eps);
    case Method::kRmsProp:
      x.v = rho * x.v + (1 - rho) * g * g;
      if (*o_.centered) x.m = rho * x.m + (1 - rho) * g;
      return -rate * g / (std::sqrt(std::max(0.0, x.v - x.m * x.m)) + eps);
    case Method::kAdaDelta: {
      x.v = rho * x.v + (1 - rho) * g * g;
      const double d = g * std::sqrt((x.m + eps) / (x.v + eps));
      x.m = rho * x.m + (1 - rho) * d * d;
      return -rate * d;
    }
    default:
      return AdamFamilyChange(x, g, rate);
  }
}

void ReferenceOptimizer::Step(double rate, std::vector<double> gradients) {
  ++t_;
  const size_t size = weights_.size();
  const double limit = *o_.clip_value > 0 ? *o_.clip_value : INFINITY;
  for (size_t i = 0; i < size; ++i) {
    gradients[i] = weights_[i].segment ? std::clamp(gradients[i], -limit, limit) : 0;
  }
  const double clip =
      *o_.clip_norm > 0 ? std::min(1.0, *o_.clip_norm / (Norm(gradients) + 1e-6)) : 1;

  std::vector<double> changes(size);
  double mean_v = 0;
  for (size_t i = 0; i < size; ++i) {
    Weight& x = weights_[i];
    if (!x.segment) continue;
    const double g = gradients[i] * clip + *o_.l2 * x.segment->decay * x.w;
    changes[i] = Change(x, g, rate * x.segment->rate);
    mean_v += x.v / layout_.TrainedWeights();
  }
  double decay = *o_.weight_decay;
  if (o_.method == Method::kRangerLite) decay /= std::sqrt(mean_v / (1 - std::pow(*o_.beta2, t_)));
  for (size_t i = 0; i < size; ++i) {
    const Weight& x = weights_[i];
    if (x.segment) changes[i] -= rate * x.segment->rate * decay * x.segment->decay * x.w;
  }

  if (o_.method == Method::kKaldi) LimitGroups(layout_, changes);
  const double scale = *o_.max_change > 0 ? std::min(1.0, *o_.max_change / Norm(changes)) : 1;
  const bool merges = (o_.method == Method::kRanger && t_ % 6 == 0) ||
                      (o_.method == Method::kRangerLite && t_ % 5 == 0);
  for (size_t i = 0; i < size; ++i) {
    Weight& x = weights_[i];
    if (!x.segment) continue;
    x.w = std::clamp<double>(x.w + scale * changes[i], -x.segment->clamp, x.segment->clamp);
    if (merges) x.w = x.slow = (x.slow + x.w) / 2;
  }
}

std::vector<double> ReferenceOptimizer::weights() const {
  std::vector<double> values(weights_.size());
  std::ranges::transform(weights_, values.begin(), &Weight::w);
  return values;
}

}  // namespace hone::testing
