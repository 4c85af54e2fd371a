#include "chess/score_units.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace hone::chess {
namespace {

// Stockfish keeps the scores beyond this for mates and tablebase wins.
constexpr int kLongestMatePlies = 246;
constexpr int kLargestEvaluation = kMateScore - 2 * kLongestMatePlies - 1;

constexpr int kLeastMaterial = 17;
constexpr int kMostMaterial = 78;
constexpr double kMaterialAnchor = 58;

struct Release {
  std::string_view version;
  std::array<double, 4> pawn;
};

// PawnValueEg up to 15, NormalizeToPawnValue up to 16.1, then win_rate_params() in uci.cpp.
constexpr std::array<Release, 13> kReleases = {{
    {"10", {0, 0, 0, 208}},
    {"11", {0, 0, 0, 213}},
    {"12", {0, 0, 0, 208}},
    {"13", {0, 0, 0, 208}},
    {"14", {0, 0, 0, 208}},
    {"14.1", {0, 0, 0, 208}},
    {"15", {0, 0, 0, 208}},
    {"15.1", {0, 0, 0, 361}},
    {"16", {0, 0, 0, 328}},
    {"16.1", {0, 0, 0, 356}},
    {"17", {-37.45051876, 121.19101539, -132.78783573, 420.70576692}},
    {"17.1", {-13.50030198, 40.92780883, -36.82753545, 386.83004070}},
    {"18", {-72.32565836, 185.93832038, -144.58862193, 416.44950446}},
}};

// Empty for other engines.
std::string_view StockfishVersion(std::string_view engine_name) {
  const std::vector<std::string_view> words = Split(engine_name);
  return words.size() >= 2 && words[0] == "Stockfish" ? words[1] : std::string_view();
}

int Material(const Position& position) {
  const auto count = [&](PieceType type) { return PopCount(position.Pieces(type)); };
  return count(kPawn) + 3 * (count(kKnight) + count(kBishop)) + 5 * count(kRook) +
         9 * count(kQueen);
}

}  // namespace

std::optional<ScoreUnits> ScoreUnits::OfRelease(std::string_view engine_name) {
  const auto found = std::ranges::find(kReleases, StockfishVersion(engine_name), &Release::version);
  if (found == kReleases.end()) return std::nullopt;
  return ScoreUnits(found->pawn);
}

ScoreUnits ScoreUnits::Guess(std::string_view engine_name) {
  // Later releases have two digits and development builds say so; early builds are named by date.
  const std::string_view version = StockfishVersion(engine_name);
  const bool is_recent =
      version.starts_with("dev-") || version.substr(0, version.find('.')).size() == 2;
  return is_recent ? ScoreUnits(kReleases.back().pawn) : ScoreUnits(kUsualPawn);
}

double ScoreUnits::PawnAt(int material) const {
  const double x = std::clamp(material, kLeastMaterial, kMostMaterial) / kMaterialAnchor;
  return ((pawn_[0] * x + pawn_[1]) * x + pawn_[2]) * x + pawn_[3];
}

int ScoreUnits::Convert(UciScore score, const Position& position) const {
  if (score.kind == UciScore::kMate) {
    const int moves = std::clamp(score.value, -kLongestMatePlies / 2, kLongestMatePlies / 2);
    return moves > 0 ? kMateScore - (2 * moves - 1) : -kMateScore - 2 * moves;
  }
  const double units = std::round(score.value * PawnAt(Material(position)) / 100);
  return static_cast<int>(std::clamp<double>(units, -kLargestEvaluation, kLargestEvaluation));
}

std::string ScoreUnits::Describe() const {
  if (pawn_[0] == 0) return fmt::format("100 centipawns are {:g} units", pawn_[3]);
  return fmt::format("100 centipawns are from {:.0f} units (full board) to {:.0f} (ending)",
                     PawnAt(kMostMaterial), PawnAt(kLeastMaterial));
}

}  // namespace hone::chess
