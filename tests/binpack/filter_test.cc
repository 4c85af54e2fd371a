#include "binpack/filter.h"

#include <cmath>

#include "binpack/data_set.h"
#include "binpack/encoder.h"
#include "binpack/game_reader.h"
#include "chess/notation.h"
#include "support/parse_options.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;

Filter MakeFilter(const std::vector<std::string>& words, const PieceHistogram& pieces = {}) {
  return Filter(ParseWords<SelectionOptions>(words).filter.Rules(), pieces);
}

Entry MakeEntry(std::string_view move, int score = 0, int ply = 40, int result = 0,
                std::string_view fen = "4k3/P7/8/3pP2r/8/8/8/4K2R w K d6") {
  const chess::Position position = chess::ParseFen(fen).position;
  return {position, chess::ParseUci(position, move).value(), static_cast<int16_t>(score),
          static_cast<int8_t>(result), ply};
}

Verdict Judge(const Filter& filter, const Entry& entry) {
  Filter::GameState game = {kFixedDraws};
  return filter.Judge(entry, game);
}

double ShareKept(const Filter& filter, const Entry& entry) {
  constexpr int kTrials = 100000;
  Filter::GameState game = {kFixedDraws};
  int kept = 0;
  for (int i = 0; i < kTrials; ++i) kept += filter.Judge(entry, game) == kKept;
  return static_cast<double>(kept) / kTrials;
}

TEST(Filter, FollowsBulletByDefault) {
  const Filter filter = MakeFilter({});
  EXPECT_EQ(Judge(filter, MakeEntry("h1h2", -10000, 16)), kKept);
  EXPECT_EQ(Judge(filter, MakeEntry("h1h2", 0, 15)), kEarlyPly);
  EXPECT_EQ(Judge(filter, MakeEntry("h1h2", -10001)), kLargeScore);
  EXPECT_EQ(Judge(filter, MakeEntry("h1h5")), kCaptureOrCheck);
  EXPECT_EQ(Judge(filter, MakeEntry("e1d1", 0, 40, 0, "4k3/4r3/8/8/8/8/8/4K3 w - -")),
            kCaptureOrCheck);
  for (const char* move : {"e1g1", "a7a8q", "e5d6"}) {
    EXPECT_EQ(Judge(filter, MakeEntry(move)), kSpecialMove);
    EXPECT_EQ(Judge(MakeFilter({"--skip-special-moves=false"}), MakeEntry(move)), kKept);
  }
}

TEST(Filter, AlwaysDropsTheSkippedScore) {
  const Filter filter = MakeFilter({"--filter=none"});
  EXPECT_EQ(Judge(filter, MakeEntry("h1h5", kSkippedScore)), kSkipped);
  EXPECT_EQ(Judge(filter, MakeEntry("h1h5", -32768, 0)), kKept);
}

TEST(Filter, DropsPlaceholderZerosUntilARealScore) {
  const Filter filter = MakeFilter({"--filter=none", "--skip-placeholder-zeros"});
  Filter::GameState game = {kFixedDraws};
  const std::vector<std::pair<int, Verdict>> scores = {{0, kKept},
                                                       {-101, kKept},
                                                       {0, kPlaceholderZero},
                                                       {0, kPlaceholderZero},
                                                       {100, kKept},
                                                       {kSkippedScore, kSkipped},
                                                       {0, kKept},
                                                       {500, kKept}};
  for (const auto& [score, verdict] : scores)
    EXPECT_EQ(filter.Judge(MakeEntry("h1h2", score, 40, 1), game), verdict);
  EXPECT_EQ(filter.Judge(MakeEntry("h1h2", 0, 40, 0), game), kKept);
}

TEST(Filter, DropsLevelMaterial) {
  // Rook and knight against queen, bishop and pawn.
  const Entry entry = MakeEntry("a1a2", 0, 40, 0, "2bqk3/7p/8/8/8/8/8/RN2K3 w - -");
  EXPECT_EQ(Judge(MakeFilter({"--simple-eval-skipping=1514"}), entry), kKept);
  EXPECT_EQ(Judge(MakeFilter({"--simple-eval-skipping=1515"}), entry), kLevelMaterial);
}

TEST(Filter, TabulatesTheResultModel) {
  const Filter filter = MakeFilter({"--wld-filtered"});
  for (int ply = 0; ply < 300; ++ply) {
    const double m = std::min(ply, 240) / 64.0;
    const double a = -3.68389304 * m * m * m + 30.07065921 * m * m - 60.52878723 * m + 149.53378557;
    const double b =
        1.5 * (-2.0181857 * m * m * m + 15.85685038 * m * m - 29.83452023 * m + 47.59078827);
    for (int score = -5000; score <= 5000; score += 37) {
      const double x = std::clamp(100.0 * score / 208, -2000.0, 2000.0);
      const double win = 1 / (1 + std::exp((a - x) / b));
      const double loss = 1 / (1 + std::exp((a + x) / b));
      ASSERT_NEAR(filter.ResultProbability(score, ply, 1), win, 0.001);
      ASSERT_NEAR(filter.ResultProbability(score, ply, -1), loss, 0.001);
      ASSERT_NEAR(filter.ResultProbability(score, ply, 0), 1 - win - loss, 0.002);
    }
  }
}

TEST(Filter, KeepsTheStatedSharesAtRandom) {
  EXPECT_NEAR(ShareKept(MakeFilter({"--random-fen-skipping=3"}), MakeEntry("h1h2")), 0.25, 0.005);
  const Filter soft =
      MakeFilter({"--filter=none", "--soft-early-fen-skipping=22", "--ply-y1=0.05"});
  for (const auto& [ply, share] :
       {std::pair(0, 0.05), {3, 0.1}, {14, 0.5}, {20, 0.875}, {22, 1.0}}) {
    EXPECT_NEAR(ShareKept(soft, MakeEntry("h1h2", 0, ply)), share, 0.005) << ply;
  }
  // The spline is 0.4 at 8 pieces and 0.75 at 32, so 32 is in excess by 10 * 0.4 / 0.75.
  PieceHistogram pieces{};
  pieces[8] = 100;
  pieces[32] = 1000;
  const Filter balanced = MakeFilter({"--piece-count-balancing=spline"}, pieces);
  EXPECT_NEAR(ShareKept(balanced, MakeEntry("e2e4", 0, 40, 0, chess::kStartFen)), 0.025, 0.002);
  EXPECT_NEAR(ShareKept(balanced, MakeEntry("e1e2", 0, 40, 0, "4k3/ppp5/8/8/8/8/PPP5/4K3 w - -")),
              0.133, 0.004);
}

TEST(Filter, RefusesOptionsThatWouldNotAct) {
  EXPECT_FAILS(MakeFilter({"--pc-y1=2"}), "no effect");
  EXPECT_FAILS(MakeFilter({"--ply-y1=0.5"}), "no effect");
  EXPECT_FAILS(MakeFilter({"--filter=nnue-pytorch", "--ply-x1=7"}), "must not decrease");
}

TEST(Filter, DropsWhatNnuePytorchDrops) {
  SKIP_WITHOUT_DATA();
  const auto percent = [](std::vector<std::string> words) {
    words.emplace_back("--filter=nnue-pytorch");
    const VerdictCounts counts =
        DataSet({DataPath("chess/small.binpack")}, {}, ParseWords<SelectionOptions>(words), {})
            .sample(0)
            .verdicts;
    return [counts](Verdict verdict) { return 100.0 * counts.of[verdict] / counts.Total(); };
  };
  const auto master = percent({});
  EXPECT_NEAR(master(kSkipped), 2.35, 0.01);
  EXPECT_NEAR(master(kPlaceholderZero), 10.83, 0.01);
  EXPECT_NEAR(master(kCaptureOrCheck), 12.31, 0.01);
  EXPECT_NEAR(master(kUnlikelyResult), 29.3, 0.2);
  EXPECT_NEAR(master(kSoftEarlyPly), 3.35, 0.1);
  EXPECT_NEAR(master(kCommonPieceCount), 34.3, 0.3);
  EXPECT_NEAR(master(kKept), 7.5, 0.2);
  EXPECT_NEAR(percent({"--random-fen-skipping=10"})(kKept), 0.68, 0.04);
  EXPECT_NEAR(percent({"--skip-placeholder-zeros=false", "--random-fen-skipping=3",
                       "--soft-early-fen-skipping=-1", "--piece-count-balancing=parabola"})(kKept),
              1.5, 0.15);
}

TEST(GameReader, JoinsTheChainsOfAGame) {
  Random random(1, "games");
  ChainEncoder encoder;
  std::vector<size_t> written;
  for (int game = 0; game < 50; ++game) {
    written.push_back(0);
    for (const Entry& entry : RandomGame(random)) {
      if (entry.ply > 0 && random.Below(4) == 0) continue;
      encoder.Add(entry);
      ++written.back();
    }
  }
  const Filter filter = MakeFilter({"--filter=none"});
  std::vector<size_t> read;
  size_t chains = 0;
  GameReader(filter, kFixedDraws).Read({encoder.bytes(), "memory"}, [&](const FilteredGame& game) {
    read.push_back(game.positions.size());
    chains += game.chains.size();
  });
  EXPECT_EQ(read, written);
  EXPECT_GT(chains, 500);
}

}  // namespace
}  // namespace hone::binpack
