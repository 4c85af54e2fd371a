// How the entries of a binpack are spread over results, scores, piece counts and plies.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "binpack/entry.h"

namespace hone::binpack {

struct Histograms {
  static constexpr int kScoreStep = 200;
  static constexpr int kScoreRange = 2000;  // One more bin on each side holds all beyond it.
  static constexpr int kPlyStep = 20;
  static constexpr int kPlyRange = 300;

  [[gnu::always_inline]] void Add(const Entry& entry) {
    const unsigned score =
        std::clamp(entry.score + kScoreRange + kScoreStep, 0, 2 * kScoreRange + kScoreStep);
    scores[score / kScoreStep] += entry.score != kSkippedScore;
    ++pieces[entry.position.PieceCount()];
    ++plies[std::min<unsigned>(entry.ply, kPlyRange) / kPlyStep];
  }
  void AddChain(const Entry& any, unsigned entries) {
    results[1 + (any.position.side_to_move() == chess::kWhite ? any.result : -any.result)] +=
        entries;
  }
  Histograms& operator+=(const Histograms& other);

  // Prints `key count share bar` lines.
  void Report() const;

  std::array<uint64_t, 3> results{};  // From white's side.
  std::array<uint64_t, 2 * kScoreRange / kScoreStep + 2> scores{};
  std::array<uint64_t, chess::kMaxPieces + 1> pieces{};
  std::array<uint64_t, kPlyRange / kPlyStep + 1> plies{};
};

}  // namespace hone::binpack
