#include "chess/game.h"

#include "base/text.h"
#include "support/testing.h"

namespace hone::chess {
namespace {

Game After(std::string_view fen, std::string_view moves = "") {
  Game game(ParseFen(fen));
  for (const std::string_view move : Split(moves)) {
    EXPECT_FALSE(game.FindEnding()) << "before " << move;
    game.Play(ParseUci(game.position(), move).value());
  }
  return game;
}

TEST(GameTest, EndsByMateAndStalemate) {
  EXPECT_EQ(After(kStartFen, "f2f3 e7e5 g2g4 d8h4").FindEnding(), Ending::kCheckmate);
  EXPECT_EQ(After("7k/8/6K1/5Q2/8/8/8/8 w - -", "f5f7").FindEnding(), Ending::kStalemate);
}

TEST(GameTest, EndsAtTheThirdOccurrenceWithTheSameRights) {
  EXPECT_EQ(After(kStartFen, "g1f3 g8f6 f3g1 f6g8 g1f3 g8f6 f3g1 f6g8").FindEnding(),
            Ending::kRepetition);
  EXPECT_FALSE(
      After("4k3/8/8/8/8/8/8/R3K3 w Q -", "a1a2 e8e7 a2a1 e7e8 a1a2 e8e7 a2a1 e7e8").FindEnding());
}

TEST(GameTest, EndsAfterFiftyMovesUnlessTheLastOneMates) {
  constexpr std::string_view kFen = "7k/8/6K1/8/8/8/P7/1R6 w - - 99 80";
  EXPECT_EQ(After(kFen, "b1b2").FindEnding(), Ending::kFiftyMoves);
  EXPECT_EQ(After(kFen, "b1b8").FindEnding(), Ending::kCheckmate);
  EXPECT_FALSE(After(kFen, "a2a3").FindEnding());
}

TEST(GameTest, EndsWhenNoMateIsPossible) {
  const auto with = [](const std::string& rank) {
    return After("7k/8/8/8/" + rank + "/8/8/7K b - -").FindEnding();
  };
  for (const char* rank : {"8", "N7", "b7", "B1b5"}) {
    EXPECT_EQ(with(rank), Ending::kInsufficientMaterial) << rank;
  }
  for (const char* rank : {"P7", "R7", "NN6", "Nn6", "Bb6", "Bn6"})
    EXPECT_FALSE(with(rank)) << rank;
}

TEST(GameTest, ShowsEnginesTheMovesSinceTheLastIrreversibleOne) {
  const Game game = After(kStartFen, "g1f3 e7e5 b1c3 b8c6");
  EXPECT_EQ(game.uci_position(),
            "fen rnbqkbnr/pppp1ppp/8/4p3/8/5N2/PPPPPPPP/RNBQKB1R w KQkq - 0 2 moves b1c3 b8c6");
  EXPECT_EQ(game.ply(), 4);
  EXPECT_EQ(After("7k/8/8/8/8/8/P7/K7 b - - 3 20").ply(), 39);
}

}  // namespace
}  // namespace hone::chess
