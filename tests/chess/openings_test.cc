#include "chess/openings.h"

#include <set>

#include "support/testing.h"

namespace hone::chess {
namespace {

using namespace hone::testing;

std::multiset<std::string> ReadBook(std::string_view text, uint64_t seed = 0, size_t most = 100) {
  const TempDir dir;
  WriteFile(dir / "book", text);
  std::multiset<std::string> fens;
  for (const Fen& fen : ReadOpeningBook(dir / "book", Random(seed, "test"), most)) {
    fens.insert(ToFen(fen.position, fen.full_move));
  }
  return fens;
}

TEST(OpeningBookTest, ReadsFenAndEpdAsPeopleSaveThem) {
  EXPECT_EQ(ReadBook("\xef\xbb\xbf# endings\r\n\r\n  7k/8/8/8/8/8/P7/K7 b - - 3 20 \r\n"
                     "7k/8/8/8/8/8/R7/K7\tw - - bm Ra8+; id \"x\";"),
            (std::multiset<std::string>{"7k/8/8/8/8/8/P7/K7 b - - 3 20",
                                        "7k/8/8/8/8/8/R7/K7 w - - 0 1"}));
}

TEST(OpeningBookTest, NamesTheLineThatItCannotRead) {
  EXPECT_FAILS(ReadBook("\n7k/8/8/8/8/8/P7/K7 w - -\n7k/8 w - -\n"),
               "book, line 3 (offset 26): bad FEN");
  EXPECT_FAILS(ReadBook("[Event \"?\"]\n"), "found PGN");
  EXPECT_FAILS(ReadBook("# x\r7k/8/8/8/8/8/P7/K7 w - -\r"), "not CR");
  EXPECT_FAILS(ReadBook("# nothing\n"), "found no position");
}

TEST(OpeningBookTest, SamplesALargeBookFromEndToEnd) {
  std::string text;
  for (int move = 1; move <= 8; ++move)
    text += fmt::format("7k/8/8/8/8/8/P7/K7 w - - 0 {}\n", move);
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const std::multiset<std::string> sample = ReadBook(text, seed, 3);
    EXPECT_EQ(std::set(sample.begin(), sample.end()).size(), 3);
    seen.insert(sample.begin(), sample.end());
  }
  EXPECT_EQ(seen.size(), 8);
}

}  // namespace
}  // namespace hone::chess
