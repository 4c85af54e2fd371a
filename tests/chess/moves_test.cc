#include "chess/moves.h"

#include "base/random.h"
#include "chess/notation.h"
#include "support/testing.h"

namespace hone::chess {
namespace {

uint64_t Perft(const Position& position, int depth) {
  const std::vector<Move> moves = LegalMoves(position);
  if (depth == 1) return moves.size();
  uint64_t leaves = 0;
  for (const Move move : moves) {
    Position after = position;
    after.Play(move);
    leaves += Perft(after, depth - 1);
  }
  return leaves;
}

uint64_t Perft(std::string_view fen, int depth) { return Perft(ParseFen(fen).position, depth); }

std::string After(std::string_view fen, std::string_view move) {
  Position position = ParseFen(fen).position;
  position.Play(ParseUci(position, move).value());
  return ToFen(position);
}

// A slider's attacks by walking the board.
Bitboard Walk(Square from, Bitboard occupied, bool diagonal) {
  Bitboard attacks = 0;
  for (int files = -1; files <= 1; ++files) {
    for (int ranks = -1; ranks <= 1; ++ranks) {
      if (std::abs(files) + std::abs(ranks) != (diagonal ? 2 : 1)) continue;
      for (int file = FileOf(from) + files, rank = RankOf(from) + ranks;
           file >= 0 && file < 8 && rank >= 0 && rank < 8; file += files, rank += ranks) {
        attacks |= Bit(MakeSquare(file, rank));
        if ((occupied & Bit(MakeSquare(file, rank))) != 0) break;
      }
    }
  }
  return attacks;
}

TEST(Attacks, MatchAWalkOverTheBoard) {
  Random random(1, "boards");
  for (int trial = 0; trial < 20000; ++trial) {
    const auto square = static_cast<Square>(trial % kNumSquares);
    const Bitboard occupied = random.Bits(4 * trial) & random.Bits(4 * trial + 1);
    const Bitboard straight = Walk(square, occupied, false);
    const Bitboard diagonal = Walk(square, occupied, true);
    const Bitboard visible = VisibleFrom(square, occupied);
    ASSERT_EQ(visible & ReachOf(kWhite, kRook, square).capture, straight);
    ASSERT_EQ(visible & ReachOf(kBlack, kBishop, square).capture, diagonal);
    ASSERT_EQ(visible & ReachOf(kWhite, kQueen, square).capture, straight | diagonal);
    const Bitboard sliders = occupied & random.Bits(4 * trial + 2) & random.Bits(4 * trial + 3);
    ASSERT_EQ(SliderAttacks(square, occupied, sliders, 0), (straight & sliders) != 0);
    ASSERT_EQ(SliderAttacks(square, occupied, 0, sliders), (diagonal & sliders) != 0);
  }
}

TEST(Moves, GiveTheKnownPerftCounts) {
  EXPECT_EQ(Perft(Position::Start(), 4), 197281);
  EXPECT_EQ(Perft("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -", 4), 4085603);
  EXPECT_EQ(Perft("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -", 5), 674624);
  EXPECT_EQ(Perft("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 4), 422333);
  EXPECT_EQ(Perft("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 3), 62379);
}

TEST(Moves, SetTheEnPassantTargetOnlyForALegalCapture) {
  EXPECT_EQ(After("4k3/8/8/8/3p4/8/4P3/4K3 w - - 7", "e2e4"), "4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 1");
  // No capturer across the edge; pinned along the rank; pinned along the file.
  EXPECT_EQ(After("4k3/8/8/p7/8/8/7P/4K3 w - -", "h2h4"), "4k3/8/8/p7/7P/8/8/4K3 b - - 0 1");
  EXPECT_EQ(After("8/8/8/8/k2p3R/8/4P3/4K3 w - -", "e2e4"), "8/8/8/8/k2pP2R/8/8/4K3 b - - 0 1");
  EXPECT_EQ(After("3k4/8/8/8/3p4/8/4P3/3RK3 w - -", "e2e4"), "3k4/8/8/8/3pP3/8/8/3RK3 b - - 0 1");
}

TEST(Moves, UpdateRightsAndTheCounter) {
  constexpr std::string_view kFen = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 5 1";
  EXPECT_EQ(After(kFen, "e1c1"), "r3k2r/8/8/8/8/8/8/2KR3R b kq - 6 1");
  EXPECT_EQ(After(kFen, "e1h1"), "r3k2r/8/8/8/8/8/8/R4RK1 b kq - 6 1");
  EXPECT_EQ(After(kFen, "h1h8"), "r3k2R/8/8/8/8/8/8/R3K3 b Qq - 0 1");
}

}  // namespace
}  // namespace hone::chess
