#include "nnue/relations.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"
#include "chess/attacks.h"

namespace hone::nnue {
namespace {

constexpr std::string_view kLetters = "PNBRQ";
// For each attacker, the targets that make a feature, in the order of their rows.
constexpr std::array<std::string_view, RelationMap::kAttackers> kTargets = {"NR", "PNBRQ", "PNBR",
                                                                            "PNBR", "PNBRQ"};

chess::Bitboard EmptyBoardAttacks(int side, int type, int square) {
  if (type == chess::kPawn && (chess::Bit(square) & chess::kEndRanks) != 0) return 0;
  return chess::ReachOf(static_cast<chess::Color>(side), static_cast<chess::PieceType>(type),
                        static_cast<chess::Square>(square))
      .capture;
}

}  // namespace

RelationMap::RelationMap(std::span<const RelationSet> sets) {
  int first_row = 0;
  for (const RelationSet& set : sets) {
    if (set.kind == RelationSet::Kind::kThreat) {
      NumberThreats(first_row);
    } else {
      first_pair = first_row;
    }
    first_row += set.rows;
  }
  // Views hold rows in 16 bits, and the GPU needs one number more.
  if (first_row > UINT16_MAX)
    Fail("expected at most {} relations, found {}", UINT16_MAX, first_row);
}

void RelationMap::NumberThreats(int first_row) {
  has_threats = true;
  for (int side = 0; side < 2; ++side) {
    for (int type = 0; type < kAttackers; ++type) {
      int attacks = 0;
      for (int square = 0; square < chess::kNumSquares; ++square) {
        reach[side][type][square] = EmptyBoardAttacks(side, type, square);
        attacks_before[side][type][square] = attacks;
        attacks += chess::PopCount(reach[side][type][square]);
      }
      for (auto& by_target : first_threat[side][type]) {
        std::ranges::fill(by_target, -1);
        for (const char letter : kTargets[type]) {
          by_target[kLetters.find(letter)] = first_row;
          first_row += attacks;
        }
      }
    }
  }
}

}  // namespace hone::nnue
