#include "chess/notation.h"

#include "support/testing.h"

namespace hone::chess {
namespace {

std::string Tidied(std::string_view text) {
  const Fen fen = ParseFen(text);
  return ToFen(fen.position, fen.full_move);
}

TEST(Fen, DescribesTheStartPosition) {
  EXPECT_EQ(ToFen(Position::Start()), kStartFen);
  EXPECT_EQ(ParseFen(kStartFen).position, Position::Start());
}

TEST(Fen, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(Tidied("  4k3/8/8/8/8/8/8/4K2R \t b  K -\r\n"), "4k3/8/8/8/8/8/8/4K2R b K - 0 1");
  EXPECT_EQ(Tidied("4k3/8/8/8/8/8/8/4K3 w - - 12"), "4k3/8/8/8/8/8/8/4K3 w - - 12 1");
  EXPECT_EQ(Tidied("4k3/8/8/8/8/8/8/4K3 w - - bm Ke2; id \"7\";"), "4k3/8/8/8/8/8/8/4K3 w - - 0 1");
  EXPECT_EQ(Tidied("4k3/8/8/8/8/8/8/4K3 w - - 3 40;D1 5"), "4k3/8/8/8/8/8/8/4K3 w - - 3 40");
  EXPECT_EQ(Tidied("4k3/8/8/8/8/8/8/4K3 w - - 3 0 | 25 | 0.5"), "4k3/8/8/8/8/8/8/4K3 w - - 3 1");
}

TEST(Fen, KeepsAnEnPassantSquareOnlyForALegalCapture) {
  EXPECT_EQ(Tidied("4k3/8/8/8/4P3/8/8/4K3 b - e3"), "4k3/8/8/8/4P3/8/8/4K3 b - - 0 1");
  EXPECT_EQ(Tidied("4k3/8/8/8/3pP3/8/8/4K3 b - e3"), "4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 1");
}

TEST(Fen, SaysWhatIsMalformed) {
  EXPECT_FAILS(ParseFen(""), "expected a board");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/4K3"), "expected the side to move");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/4K3 w - -"), "8 ranks");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8p/4K3 w - -"), "8 squares on rank 2, found \"8p\"");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/7x/4K3 w - -"), "found \"x\"");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/4K3 white - -"), "'w' or 'b'");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/4K3 w HA -"), "castling rights");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/4K3 w - e9"), "en-passant square");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/4K3 w - - -3 1"), "move counter");
}

TEST(Fen, RefusesImpossibleBoards) {
  EXPECT_FAILS(ParseFen("8/8/8/8/8/8/8/4K3 w - -"), "exactly one king");
  EXPECT_FAILS(ParseFen("4k2P/8/8/8/8/8/8/4K3 w - -"), "first or last rank");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/NNNNNNNN/NNNNNNNN/8/4K3 w - -"), "more than 16 pieces");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/P7/PPPPPPPP/4K3 w - -"), "more than 8 pawns");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/3KR3 w - -"), "not to move in check");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/4K3 w K -"), "without its rook");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/3K3R w K -"), "without the king");
  EXPECT_FAILS(ParseFen("4k3/8/8/8/8/8/8/4K3 w - e6"), "no pawn has just passed");
}

TEST(Uci, NamesOnlyLegalMoves) {
  const Position position = ParseFen("4k3/P7/8/8/8/8/8/4K2R w K -").position;
  EXPECT_EQ(ParseUci(position, "e1g1"), CastlingMove(kWhite, kShort));
  EXPECT_EQ(ToUci(ParseUci(position, "e1h1").value()), "e1g1");
  EXPECT_EQ(ParseUci(position, "a7a8n").value().promotion, kKnight);
  for (const char* text : {"a7a8", "a7a8k", "e1c1", "e8e7", "0000", "(none)", ""}) {
    EXPECT_FALSE(ParseUci(position, text)) << text;
  }
}

}  // namespace
}  // namespace hone::chess
