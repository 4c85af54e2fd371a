#include "binpack/score_fit.h"

#include <bit>
#include <cmath>
#include <string>

#include "base/format.h"

namespace hone::binpack {

void ScoreTally::Add(int score, int result) {
  // The exponent of a float and the top of its mantissa are a ready logarithm.
  const auto logarithm = [](float value) { return std::bit_cast<uint32_t>(value) >> 19; };
  Bin& bin =
      bins_[2 * (logarithm(std::abs(score) + 1) - logarithm(1)) + static_cast<int>(score < 0)];
  ++bin.count;
  bin.score_sum += score;
  bin.result_sum += result;
}

ScoreTally& ScoreTally::operator+=(const ScoreTally& other) {
  for (size_t i = 0; i < bins_.size(); ++i) {
    bins_[i].count += other.bins_[i].count;
    bins_[i].score_sum += other.bins_[i].score_sum;
    bins_[i].result_sum += other.bins_[i].result_sum;
  }
  return *this;
}

double ScoreTally::SquaredError(const ScoreModel& model, double factor) const {
  double error = 0;
  for (const Bin& bin : bins_) {
    if (bin.count == 0) continue;
    const auto count = static_cast<double>(bin.count);
    const double miss =
        model.expected_result(factor * bin.score_sum / count) - (1 + bin.result_sum / count) / 2;
    error += count * miss * miss;
  }
  return error;
}

std::optional<double> ScoreTally::FitScale(const ScoreModel& model) const {
  if (!model.expected_result) return std::nullopt;
  // Grids over the logarithm of the factor: a wide one, then ever finer ones around its best point.
  constexpr int kWidest = 5;
  double best = -kWidest;
  double least = INFINITY;
  const auto consider = [&](double log_factor) {
    const double error = SquaredError(model, std::exp(log_factor));
    if (error < least || (error == least && log_factor == kWidest)) best = log_factor;
    least = std::min(least, error);
  };
  for (int point = -kWidest; point <= kWidest; ++point) consider(point);
  if (std::abs(best) == kWidest) return std::nullopt;
  for (int halvings = 1; halvings <= 14; ++halvings) {
    const double centre = best;
    for (const double sign : {-1, 1}) consider(centre + std::ldexp(sign, -halvings));
  }
  return std::stod(fmt::format("{:.4g}", model.reference_scale / std::exp(best)));
}

}  // namespace hone::binpack
