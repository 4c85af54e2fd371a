#include "binpack/filter.h"

#include <cmath>
#include <numeric>

#include "base/format.h"
#include "base/text.h"

namespace hone::binpack {
namespace {

constexpr std::array<const char*, kKept> kRuleNames = {"score 32002",
                                                       "--skip-placeholder-zeros",
                                                       "--early-fen-skipping",
                                                       "--random-fen-skipping",
                                                       "--filtered",
                                                       "--skip-special-moves",
                                                       "--max-score",
                                                       "--wld-filtered",
                                                       "--simple-eval-skipping",
                                                       "--soft-early-fen-skipping",
                                                       "--piece-count-balancing"};

// If more entries than this survive the draw, mispredicted branches cost more than they save.
constexpr double kLargestEarlyShare = 0.3;

// Piecewise linear through the four points and then to 1.
double ShareKeptAtPly(const FilterRules& rules, int ply) {
  if (ply >= rules.soft_early_fen_skipping) return 1;
  if (ply <= rules.ply_x[0]) return rules.ply_y[0];
  const size_t next = std::ranges::lower_bound(rules.ply_x, ply) - rules.ply_x.begin();
  const bool last = next == rules.ply_x.size();
  const double x = last ? rules.soft_early_fen_skipping : rules.ply_x[next];
  const double y = last ? 1 : rules.ply_y[next];
  return std::lerp(rules.ply_y[next - 1], y,
                   (ply - rules.ply_x[next - 1]) / (x - rules.ply_x[next - 1]));
}

// The cubic Hermite spline through `heights` at 0, 8, 16, 24 and 32 pieces.
double Spline(const std::array<double, 5>& heights, int pieces) {
  const auto slope = [&](int knot) {
    const int before = std::max(knot - 1, 0);
    const int after = std::min(knot + 1, 4);
    return (heights[after] - heights[before]) / (after - before);
  };
  const int knot = std::min(pieces / 8, 3);
  const double t = pieces / 8.0 - knot;
  return std::lerp(heights[knot], heights[knot + 1], t * t * (3 - 2 * t)) +
         t * (1 - t) * ((1 - t) * slope(knot) - t * slope(knot + 1));
}

// The share of entries kept at each piece count.
PieceHistogram BalancePieces(const FilterRules& rules, const PieceHistogram& found) {
  PieceHistogram keep;
  keep.fill(1);
  const double total = std::accumulate(found.begin(), found.end(), 0.0);
  if (rules.piece_balance == PieceBalance::kOff || total == 0) return keep;

  const bool spline = rules.piece_balance == PieceBalance::kSpline;
  PieceHistogram excess{};  // How common each count is, for how much it is wanted.
  for (int pieces = 0; pieces <= chess::kMaxPieces; ++pieces) {
    const double wanted = spline ? Spline(rules.pc_y, pieces) : 2 - std::pow(pieces - 16, 2) / 256;
    if (wanted > 0) excess[pieces] = found[pieces] / wanted;
    if (wanted <= 0) keep[pieces] = 0;
  }
  for (int pieces = 0; pieces <= chess::kMaxPieces; ++pieces) {
    if (excess[pieces] == 0) continue;
    if (spline) {
      // The count most in excess keeps 2.5%.
      keep[pieces] = std::min(1.0, 0.025 * std::ranges::max(excess) / excess[pieces]);
      continue;
    }
    // With the parabola, nnue-pytorch lets the count of a random entry keep 10%. This is the mean.
    keep[pieces] = 0;
    for (int other = 0; other <= chess::kMaxPieces; ++other) {
      keep[pieces] += found[other] / total * std::min(1.0, 0.1 * excess[other] / excess[pieces]);
    }
  }
  return keep;
}

}  // namespace

const char* RuleName(Verdict rule) { return kRuleNames[rule]; }

VerdictCounts& VerdictCounts::operator+=(const VerdictCounts& other) {
  for (size_t i = 0; i < of.size(); ++i) of[i] += other.of[i];
  unexplained += other.unexplained;
  return *this;
}

uint64_t VerdictCounts::Total() const { return std::accumulate(of.begin(), of.end(), unexplained); }

double VerdictCounts::Share(Verdict verdict) const {
  if (of[verdict] == 0) return 0;
  const double share = static_cast<double>(of[verdict]) / Total();
  const double dropped = Total() - of[kKept];
  return verdict == kKept ? share : share * dropped / (dropped - unexplained);
}

std::string VerdictCounts::Describe() const {
  std::vector<std::string> drops;
  for (int rule = 0; rule < kKept; ++rule) {
    if (of[rule] > 0)
      drops.push_back(
          fmt::format("{} {:.3g}%", kRuleNames[rule], 100 * Share(static_cast<Verdict>(rule))));
  }
  return fmt::format("kept {} of {} entries; dropped: {}",
                     of[kKept] == 0 ? "none" : fmt::format("{:.3g}%", 100 * Share(kKept)), Total(),
                     drops.empty() ? "nothing" : Join(drops, ", "));
}

Filter::Filter(const FilterRules& rules, const PieceHistogram& pieces)
    : rules_(rules),
      has_random_rules_(rules.random_fen_skipping > 0 || rules.wld_filtered ||
                        rules.soft_early_fen_skipping > 0 ||
                        rules.piece_balance != PieceBalance::kOff),
      keep_at_random_(1.0F / (1 + rules.random_fen_skipping)),
      first_whole_ply_(std::max(0, rules.soft_early_fen_skipping)) {
  if (rules_.max_score < 0) rules_.max_score = INT32_MAX;
  for (int ply = 0; ply <= first_whole_ply_; ++ply)
    keep_by_ply_.push_back(ShareKeptAtPly(rules, ply));
  std::ranges::copy(BalancePieces(rules, pieces), keep_by_pieces_.begin());
  for (int count = 0; count <= chess::kMaxPieces; ++count)
    most_kept_by_pieces_[count] = keep_at_random_ * keep_by_pieces_[count];
  const double found = std::accumulate(pieces.begin(), pieces.end(), 0.0);
  const double most_kept = found == 0 ? keep_at_random_
                                      : std::inner_product(pieces.begin(), pieces.end(),
                                                           most_kept_by_pieces_.begin(), 0.0) /
                                            found;
  thins_early_ = most_kept < kLargestEarlyShare;
  TabulateResultModel();
}

// P(win) = sigmoid((x - a) / b), where x is the score in centipawns, and a and b depend on the ply.
void Filter::TabulateResultModel() {
  constexpr double kCentipawnsPerUnit = 100.0 / 208;
  constexpr int kRange = 64;   // No argument of the sigmoid is this large, so none is clamped.
  constexpr int kSteps = 128;  // Per unit of the argument, for an error below 0.001.
  for (int step = -kRange * kSteps; step < kRange * kSteps; ++step) {
    sigmoid_.push_back(1 / (1 + std::exp(-(step + 0.5) / kSteps)));
  }
  for (int ply = 0; ply <= kLastModelledPly; ++ply) {
    const double m = ply / 64.0;
    const double a = ((-3.68389304 * m + 30.07065921) * m - 60.52878723) * m + 149.53378557;
    const double b = 1.5 * (((-2.0181857 * m + 15.85685038) * m - 29.83452023) * m + 47.59078827);
    result_models_[ply] = {static_cast<float>(kSteps * (kRange - a / b)),
                           static_cast<float>(kSteps * kCentipawnsPerUnit / b)};
  }
}

}  // namespace hone::binpack
