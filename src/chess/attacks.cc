#include "chess/attacks.h"

namespace hone::chess {
namespace {

struct Step {
  int files;
  int ranks;
};

// The squares met in up to `limit` steps before the edge of the board.
constexpr Bitboard Ray(int square, Step step, int limit) {
  Bitboard ray = 0;
  for (int i = 1; i <= limit; ++i) {
    const int file = FileOf(square) + i * step.files;
    const int rank = RankOf(square) + i * step.ranks;
    if (file < 0 || file > 7 || rank < 0 || rank > 7) break;
    ray |= Bit(MakeSquare(file, rank));
  }
  return ray;
}

constexpr Bitboard BothWays(int square, Step step, int limit) {
  return Ray(square, step, limit) | Ray(square, {-step.files, -step.ranks}, limit);
}

constexpr Reach PawnReach(Color color, int square) {
  const int forward = color == kWhite ? 1 : -1;
  const int pushes = RankOf(Relative(color, square)) == 1 ? 2 : 1;
  return {Ray(square, {0, forward}, pushes),
          Ray(square, {-1, forward}, 1) | Ray(square, {1, forward}, 1)};
}

constexpr AttackTables MakeAttackTables() {
  constexpr std::array<Step, 4> kLineSteps = {{{1, 0}, {0, 1}, {1, 1}, {-1, 1}}};
  constexpr std::array<Step, 4> kKnightSteps = {{{1, 2}, {2, 1}, {-1, 2}, {-2, 1}}};
  AttackTables tables{};
  for (int square = 0; square < kNumSquares; ++square) {
    std::array<Bitboard, kNumPieceTypes> reach{};
    for (int i = 0; i < 4; ++i) {
      const Bitboard line = BothWays(square, kLineSteps[i], 7);
      tables.lines[square].below[i] = line & (Bit(square) - 1);
      tables.lines[square].above[i] = line & ~(Bit(square) - 1);
      reach[i < 2 ? kRook : kBishop] |= line;
      reach[kQueen] |= line;
      reach[kKing] |= BothWays(square, kLineSteps[i], 1);
      reach[kKnight] |= BothWays(square, kKnightSteps[i], 1);
    }
    tables.reach[0][square] = PawnReach(kBlack, square);
    tables.reach[1][square] = PawnReach(kWhite, square);
    for (int type = kKnight; type <= kKing; ++type) {
      tables.reach[type + 1][square] = {reach[type], reach[type]};
    }
  }
  return tables;
}

}  // namespace

constinit const AttackTables kAttackTables = MakeAttackTables();

}  // namespace hone::chess
