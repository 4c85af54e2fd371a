#include "chess/notation.h"

#include "base/random.h"
#include "chess/fen_board.h"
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

// Letter by letter.
std::optional<Position> PlainBoard(std::string_view text) {
  TypePlanes types;
  Bitboard black = 0;
  int rank = 7;
  int file = 0;
  for (const char letter : text) {
    const size_t piece = std::string_view("PNBRQKpnbrqk").find(letter);
    if (letter == '/' && file == 8 && rank > 0) {
      --rank;
      file = 0;
    } else if (letter >= '1' && letter <= '8') {
      file += letter - '0';
    } else if (piece != std::string_view::npos && file < 8) {
      types.Set(MakeSquare(file, rank), static_cast<PieceType>(piece % 6));
      black |= piece / 6 * Bit(MakeSquare(file++, rank));
    } else {
      return std::nullopt;
    }
  }
  return rank == 0 && file == 8 ? std::optional(Position(types, black, kBlack)) : std::nullopt;
}

TEST(Fen, BoardsOfAnyLengthAreReadOrRefusedAsAPlainLoopWould) {
  Random random(1, "boards");
  int accepted = 0;
  for (int trial = 0; trial < 100'000; ++trial) {
    std::string text;
    const uint64_t crowding = 1 + random.Below(30);
    for (int square = 0; square < kNumSquares;) {
      if (square > 0 && square % 8 == 0) text += '/';
      const int empty = random.Below(crowding) == 0 ? 1 + random.Below(8 - square % 8) : 0;
      text += empty > 0 ? static_cast<char>('0' + empty) : "PNBRQKpnbrqk"[random.Below(12)];
      square += std::max(empty, 1);
    }
    for (uint64_t changes = random.Below(3); changes > 0; --changes) {
      const char letter =
          static_cast<char>(trial % 2 == 0 ? random.Below(256) : "/189p"[random.Below(5)]);
      text.replace(random.Below(text.size() + 1), random.Below(2), random.Below(2), letter);
    }
    Position position;
    const bool read = ReadFenBoard((text + std::string(kFenBoardRoom, ' ')).data(), text.size(),
                                   kBlack, position);
    ASSERT_TRUE((read ? std::optional(position) : std::nullopt) == PlainBoard(text)) << text;
    accepted += static_cast<int>(read);
  }
  EXPECT_GT(accepted, 30'000);
  EXPECT_LT(accepted, 70'000);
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
