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

// What a slider at `place` on a line of eight attacks, as one bit per place.
constexpr Bitboard SeenAlongLine(int place, Bitboard blockers) {
  Bitboard seen = 0;
  for (const int step : {-1, 1}) {
    for (int other = place + step; other >= 0 && other < 8; other += step) {
      seen |= Bit(other);
      if ((blockers & Bit(other)) != 0) break;
    }
  }
  return seen;
}

constexpr Bitboard OntoFileA(Bitboard places) {
  Bitboard squares = 0;
  for (int rank = 0; rank < 8; ++rank) squares |= (places >> rank & 1) << MakeSquare(0, rank);
  return squares;
}

constexpr void FillSquare(int square, AttackTables& tables) {
  constexpr std::array<Step, 4> kLineSteps = {{{1, 0}, {0, 1}, {1, 1}, {-1, 1}}};
  constexpr std::array<Step, 4> kKnightSteps = {{{1, 2}, {2, 1}, {-1, 2}, {-2, 1}}};
  std::array<Bitboard, 4> lines{};
  std::array<Bitboard, kNumPieceTypes> reach{};
  for (int i = 0; i < 4; ++i) {
    lines[i] = BothWays(square, kLineSteps[i], 7);
    tables.lines[square].below[i] = lines[i] & (Bit(square) - 1);
    tables.lines[square].above[i] = lines[i] & ~(Bit(square) - 1);
    reach[i < 2 ? kRook : kBishop] |= lines[i];
    reach[kQueen] |= lines[i];
    reach[kKing] |= BothWays(square, kLineSteps[i], 1);
    reach[kKnight] |= BothWays(square, kKnightSteps[i], 1);
  }
  tables.across_and_knight[square] = {lines[0], lines[2], lines[3], reach[kKnight]};
  for (const Color color : {kWhite, kBlack}) {
    tables.reach[kPawn][color][square] = PawnReach(color, square);
    for (int type = kKnight; type <= kKing; ++type) {
      tables.reach[type][color][square] = {reach[type], reach[type]};
    }
  }
}

constexpr AttackTables MakeAttackTables() {
  AttackTables tables{};
  for (int square = 0; square < kNumSquares; ++square) FillSquare(square, tables);
  for (int place = 0; place < 8; ++place) {
    for (Bitboard blockers = 0; blockers < 128; blockers += 2) {
      const Bitboard seen = SeenAlongLine(place, blockers);
      tables.files_seen[place][blockers * kGatherAcross >> 58] = seen * kFileA;
      tables.ranks_seen[place][OntoFileA(blockers) * kGatherFileA >> 58] = OntoFileA(seen);
    }
  }
  return tables;
}

}  // namespace

constinit const AttackTables kAttackTables = MakeAttackTables();

}  // namespace hone::chess
