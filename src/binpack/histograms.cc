#include "binpack/histograms.h"

#include <functional>
#include <numeric>
#include <span>
#include <string>

#include "base/function_ref.h"
#include "base/log.h"
#include "base/round_up.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kLongestBar = 40;
constexpr size_t kKeyWidth = 20;

// Leaves out the empty bins at either end.
void ReportBins(std::span<const uint64_t> bins, FunctionRef<std::string(int)> key_of) {
  const uint64_t total = std::reduce(bins.begin(), bins.end());
  const uint64_t most = std::ranges::max(bins);
  uint64_t shown = 0;
  for (int bin = 0; shown < total; shown += bins[bin++]) {
    if (shown + bins[bin] == 0) continue;
    const std::string bar(DivideUp(bins[bin] * kLongestBar, most), '#');
    hone::Report(fmt::format("{:<{}}", key_of(bin), kKeyWidth),
                 fmt::format("{:>12} {:5.1f}% {}", bins[bin], 100.0 * bins[bin] / total, bar));
  }
}

std::string RangeKey(std::string_view name, int from, int step, int end) {
  return from == end ? fmt::format("{}:{}..", name, from)
                     : fmt::format("{}:{}..{}", name, from, from + step - 1);
}

}  // namespace

Histograms& Histograms::operator+=(const Histograms& other) {
  const auto add = [](auto& sums, const auto& more) {
    std::ranges::transform(sums, more, sums.begin(), std::plus());
  };
  add(results, other.results);
  add(scores, other.scores);
  add(pieces, other.pieces);
  add(plies, other.plies);
  return *this;
}

void Histograms::Report() const {
  constexpr std::array<const char*, 3> kResults = {"black-won", "drawn", "white-won"};
  ReportBins(results, [&](int bin) { return fmt::format("result:{}", kResults[bin]); });
  ReportBins(scores, [](int bin) {
    if (bin == 0) return fmt::format("score:..{}", -kScoreRange - 1);
    return RangeKey("score", (bin - 1) * kScoreStep - kScoreRange, kScoreStep, kScoreRange);
  });
  ReportBins(pieces, [](int bin) { return fmt::format("pieces:{}", bin); });
  ReportBins(plies, [](int bin) { return RangeKey("ply", bin * kPlyStep, kPlyStep, kPlyRange); });
}

}  // namespace hone::binpack
