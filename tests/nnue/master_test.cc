// The net of Stockfish master, against what its engine and its trainer computed.

#include <algorithm>

#include "chess/notation.h"
#include "compute/map.h"
#include "io/input.h"
#include "nnet/transfer.h"
#include "nnue/engine_eval.h"
#include "nnue/engine_file.h"
#include "nnue/leb128.h"
#include "nnue/loss_support.h"
#include "nnue/permute.h"
#include "nnue/position_kernels.h"
#include "nnue/stockfish_file.h"
#include "support/devices.h"
#include "support/random_games.h"
#include "support/random_nets.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

using binpack::TrainingPosition;

std::pair<int, int> SyntheticRange(const std::string& tensor) {
  static const std::map<std::string, std::pair<int, int>> ranges = {
      {"features.bias", {-64, 191}},         {"relations.weight", {-12, 12}},
      {"relation_psqt.weight", {-500, 500}}, {"features.weight", {-70, 70}},
      {"psqt.weight", {-9000, 9000}},        {"dense1.weight", {-12, 12}},
      {"dense2.weight", {-30, 30}},          {"dense3.weight", {-127, 127}}};
  return ranges.contains(tensor) ? ranges.at(tensor) : std::pair{-4000, 4000};
}

// Every number is a hash of its place in the file.
nnue::EngineNet SyntheticNet() {
  const nnue::Architecture shape = ParseArchitecture("--style=stockfish-master");
  nnue::EngineNet net{shape, nnue::StockfishLayout(shape, "synthetic"), {}, "synthetic", "net"};
  net.bytes.resize(net.layout.size);
  for (const nnue::FileMarker& marker : net.layout.markers) {
    std::ranges::copy(marker.bytes, &net.bytes[marker.offset]);
  }
  uint32_t place = 0;
  for (const nnue::FileArray& array : net.layout.arrays) {
    const auto [low, high] = SyntheticRange(array.tensor);
    const uint32_t choices = high - low + 1;
    nnue::WithElementType(array.type, [&, first = low]<class Stored>(Stored stored) {
      for (char *to = &net.bytes[array.offset], *end = net.bytes.data() + array.end(); to != end;
           to += sizeof stored) {
        uint32_t x = place++ * 0x9E3779B1;
        x = (x ^ x >> 15) * 0x85EBCA6B;
        stored = first + static_cast<int>((x ^ x >> 13) % choices);
        std::memcpy(to, &stored, sizeof stored);
      }
    });
  }
  return net;
}

TEST(MasterFile, TheSyntheticNetHasThePublishedBytesAndScores) {
  const TempDir folder;
  nnue::WriteNet(SyntheticNet(), folder / "net");
  EXPECT_EQ(ShellOk(folder, "sha256sum <net").out,
            "3a68426bac54b85616c76c047649da59133ebdee0cff8292705354ca803a9214  -\n");
  SKIP_WITHOUT_DATA();
  const nnue::EngineEvaluator evaluator(nnue::ReadStockfishFile(OpenSeekable(folder / "net")));
  const std::vector<Row> rows = ReadTable(DataPath("chess/eval-master-synthetic.tsv"));
  ASSERT_EQ(rows.size(), 400);
  for (const Row& row : rows) {
    const nnue::EngineScore found = evaluator.Evaluate(chess::ParseFen(row.at("fen")).position);
    EXPECT_EQ(fmt::format("{} {} {}", found.psqt, found.positional, found.score),
              Join({row.at("psqt"), row.at("positional"), row.at("score")}, " "))
        << row.at("fen");
  }
}

nnue::EngineNet SmallNet(const std::string& options) {
  Model model = RandomNet(ParseArchitecture(options), 1);
  for (const char* name : {"dense1.weight", "dense1.shared_weight"}) {
    for (float& weight : model[name]) weight /= 2;
  }
  return nnue::ExportNet(model, {});
}

TEST(MasterFile, ImportAndExportKeepEveryNumber) {
  const nnue::EngineNet net = SmallNet("--style=stockfish-master --width=4");
  EXPECT_TRUE(nnue::ExportNet(nnue::ImportNet(net), {}).bytes == net.bytes);
}

TEST(Permutation, GathersZerosAndChangesNoScore) {
  for (const char* options :
       {"--style=stockfish --width=64", "--style=stockfish-master --width=36"}) {
    const std::vector<binpack::Entry> entries = RandomGames(5, 1);
    std::vector<TrainingPosition> positions(entries.size());
    std::ranges::transform(entries, positions.begin(), [](const binpack::Entry& entry) {
      return binpack::ToTrainingPosition(entry);
    });
    nnue::EngineNet net = SmallNet(options);
    const nnue::EngineEvaluator original(net);
    const auto [before, after] = nnue::PermuteNeurons(net, positions);
    EXPECT_GT(after, before) << options;
    const nnue::EngineEvaluator permuted(net);
    for (const binpack::Entry& entry : entries) {
      ASSERT_EQ(permuted.Evaluate(entry.position).positional,
                original.Evaluate(entry.position).positional);
    }
    EXPECT_EQ(nnue::PermuteNeurons(net, positions).before, after) << options;
  }
}

class Leb128 : public ::testing::Test {
 protected:
  std::string Read(const std::string& block, nnue::ElementType type, int count) const {
    WriteFile(folder_ / "block", block);
    std::string net;
    nnue::ReadCompressed({.tensor = "t", .type = type, .columns = count},
                         OpenSeekable(folder_ / "block"), 0, net);
    return net;
  }
  static std::string Block(const std::string& numbers) {
    return "COMPRESSED_LEB128" + std::string(1, numbers.size()) + std::string(3, 0) + numbers;
  }

  const TempDir folder_;
};

TEST_F(Leb128, NumbersTakeTheirShortestForm) {
  const int32_t numbers[] = {63, 64, -64, -65, INT32_MAX, INT32_MIN};
  const std::string net(reinterpret_cast<const char*>(numbers), sizeof numbers);
  std::string block;
  nnue::AppendCompressed({.tensor = "t", .type = nnue::ElementType::kInt32, .columns = 6}, net,
                         block);
  EXPECT_EQ(block, Block({"\x3f\xc0\0\x40\xbf\x7f\xff\xff\xff\xff\x07\x80\x80\x80\x80\x78", 16}));
  EXPECT_EQ(Read(block, nnue::ElementType::kInt32, 6), net);
}

TEST_F(Leb128, LongBlocksOfEveryLengthOfNumberAreReadBack) {
  constexpr int kCount = 80;
  Random random(1, "numbers");
  for (int trial = 0; trial < 100; ++trial) {
    std::array<int32_t, kCount> numbers;
    for (int32_t& number : numbers)
      number = static_cast<int32_t>(random.Next()) >> random.Below(32);
    const std::string net(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
    std::string file;
    nnue::AppendCompressed({.tensor = "t", .type = nnue::ElementType::kInt32, .columns = kCount},
                           net, file);
    ASSERT_EQ(Read(file, nnue::ElementType::kInt32, kCount), net);
  }
  const std::string ones(50, 1);
  const auto read = [&](const std::string& bad) {
    Read(Block(ones.substr(30) + bad + ones + ones.substr(10)), nnue::ElementType::kInt16, 111);
  };
  EXPECT_FAILS(read("\x80\x80\x02"), "offset 41: expected an int16 of t, found a larger number");
  EXPECT_FAILS(read(std::string(5, '\x80') + '\0'), "offset 41: expected an int16 of t");
}

TEST_F(Leb128, DamageIsNamed) {
  const auto read = [&](const std::string& block) { Read(block, nnue::ElementType::kInt16, 2); };
  EXPECT_FAILS(read(std::string(30, 'x')), "offset 0: expected COMPRESSED_LEB128 before t");
  EXPECT_FAILS(read(Block("1")), "offset 17: expected 2 to 10 bytes of t, found a length of 1");
  EXPECT_FAILS(read(Block("123")), "offset 23: expected the end of t, found 1 more bytes");
  EXPECT_FAILS(read(Block("1\x80")),
               "offset 22: expected an int16 of t, found the end of its block");
  EXPECT_FAILS(read(Block("\x80\x80\x02\x01")),
               "offset 21: expected an int16 of t, found a larger");
  EXPECT_FAILS(read(Block("\x80\x80\x80\x80\x80\x80\x01")), "found a larger number");
  EXPECT_FAILS(read(Block("12").substr(0, 22)), "offset 22: expected more of t");
}

TEST(Relations, ABoardThatNoGameReachesStaysWithinTheTable) {
  const nnue::RelationMap map(nnue::kReleaseMaster.relations);
  for (const chess::PieceType type : {chess::kPawn, chess::kKnight, chess::kQueen}) {
    TrainingPosition position;
    for (int square = 0; square < 64; ++square) {
      position.types.Set(square, square % 63 == 0 ? chess::kKing : type);
    }
    position.theirs = ~chess::Bitboard{0} << 32;
    nnue::RelationView view;
    map.Expand(position, 1, view);
    ASSERT_LE(view.count, view.kSlots);
    EXPECT_LT(*std::max_element(view.rows, view.rows + view.count), 59808 + 4560);
  }
}

using MasterTest = DeviceTest;

TEST_P(MasterTest, FeaturesAreThoseOfTheTrainer) {
  SKIP_WITHOUT_DATA();
  const nnue::Architecture net = ParseArchitecture("--style=stockfish-master");
  const std::vector<Row> rows = ReadTable(DataPath("chess/features-master.tsv"));
  ASSERT_EQ(rows.size(), 100);
  std::vector<TrainingPosition> boards;
  boards.reserve(rows.size());
  for (const Row& row : rows) {
    boards.push_back(binpack::MakeTrainingPosition(chess::ParseFen(row.at("fen")).position));
  }
  const Buffer<TrainingPosition> positions(device(), boards);
  const nnue::RelationMap host_map(net.release().relations);
  const Buffer<nnue::RelationMap> map(device(), std::span(&host_map, 1));
  const Buffer<nnue::View> piece_views(device(), 2 * rows.size());
  const Buffer<nnue::RelationView> relation_views(device(), 2 * rows.size());
  const Buffer<uint8_t> buckets(device(), rows.size());
  ForEach(
      device(), rows.size(),
      nnue::ExpandOp{net.MakeFeatureMap(), positions.data(), piece_views.data(), buckets.data()});
  ForEach(device(), 2 * rows.size(),
          nnue::ExpandRelationsOp{map.data(), positions.data(), relation_views.data()});

  const std::vector<nnue::View> pieces = piece_views.Download();
  const std::vector<nnue::RelationView> relations = relation_views.Download();
  for (size_t view = 0; view < pieces.size(); ++view) {
    std::vector<int> found(relations[view].rows, relations[view].rows + relations[view].count);
    for (const int row : std::span(pieces[view].rows, pieces[view].count)) {
      found.push_back(net.relation_count() + pieces[view].bank * nnue::kBankRows + row);
    }
    std::ranges::sort(found);
    const Row& row = rows[view / 2];
    const bool is_white = (Split(row.at("fen"))[1] == "w") == (view % 2 == 0);
    std::string list = FormatValue(found);
    std::ranges::replace(list, ':', ',');
    EXPECT_EQ(list, row.at(is_white ? "white" : "black")) << row.at("fen");
  }
}

TEST_P(MasterTest, TheNetworkComputesTheEnginesScores) {
  SKIP_WITHOUT_DATA();
  std::vector<TrainingPosition> positions;
  for (const Row& row : ReadTable(DataPath("chess/eval-master-synthetic.tsv"))) {
    const float score = (std::stoi(row.at("psqt")) + std::stoi(row.at("positional"))) / 16.0F;
    positions.push_back(
        binpack::MakeTrainingPosition(chess::ParseFen(row.at("fen")).position, score));
  }
  const nnue::Architecture net = ParseArchitecture("--style=stockfish-master");
  const Parameters parameters =
      UploadModel(device(), nnue::ImportNet(SyntheticNet()), net.MakeLayout());
  EXPECT_LT(MeanScoreError(device(), net, parameters, positions), kHalvedPsqtError);
}

ON_EVERY_DEVICE(MasterTest);

}  // namespace
}  // namespace hone::testing
