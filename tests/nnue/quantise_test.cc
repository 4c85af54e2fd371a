#include "nnue/quantise.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "nnue/engine_file.h"
#include "support/random_nets.h"
#include "support/testing.h"

namespace hone::nnue {
namespace {

using testing::ParseArchitecture;

constexpr const char* kSmallStockfish = "--style=stockfish --width=6 --hidden=3:5";
constexpr const char* kTwoBanks =
    "--width=4 --factorizer --mirror "
    "--king-buckets=0:0:0:0:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1:1";

Model Zeros(const std::string& options) {
  const Architecture net = ParseArchitecture(options);
  return Model::Zeros(net.ToHeader(), net.MakeLayout());
}

// The numbers that the file holds for a tensor, in the file's order.
std::vector<double> Stored(const EngineNet& net, std::string_view tensor) {
  std::vector<double> values;
  for (const FileArray& array : net.layout.arrays) {
    if (array.tensor != tensor) continue;
    ForEachStored(array, net.bytes, [&](int64_t, double value) { values.push_back(value); });
  }
  return values;
}

TEST(Quantise, NamesTheFirstByteThatAnImportCannotKeep) {
  EngineNet net = ExportNet(Zeros(kSmallStockfish), {});
  const auto warnings = [&] {
    ::testing::internal::CaptureStderr();
    ImportNet(net);
    return ::testing::internal::GetCapturedStderr();
  };
  const auto warns_of = [&](uint64_t offset) {
    return warnings().find(fmt::format("offset {}: a float32", offset)) != std::string::npos;
  };
  EXPECT_EQ(warnings(), "");
  const FileArray& last = net.layout.arrays.back();
  ASSERT_GT(last.padding, 0);
  const FileArray& bias = *std::ranges::find(net.layout.arrays, "dense1.bias", &FileArray::tensor);
  net.bytes[last.end() - 1] = 1;
  EXPECT_TRUE(warns_of(last.end() - 1));
  net.bytes.replace(bias.offset, 4, "\x11\x22\x33\x44");  // More bits than a float has.
  EXPECT_TRUE(warns_of(bias.offset));
}

TEST(Quantise, RoundsAsEachTrainerDoes) {
  const auto first_four = [](const std::string& options, Rounding rounding) {
    Model model = Zeros(options);
    std::ranges::copy(std::vector{2.5F / 64, -2.5F / 64, 3.5F / 64, -3.75F / 64},
                      model["dense1.weight"].begin());
    std::vector<double> values = Stored(ExportNet(model, {.rounding = rounding}), "dense1.weight");
    values.resize(4);
    return values;
  };
  EXPECT_EQ(first_four("--width=2", Rounding::kNearest), (std::vector<double>{3, -3, 4, -4}));
  EXPECT_EQ(first_four("--width=2", Rounding::kTruncate), (std::vector<double>{2, -2, 3, -3}));
  EXPECT_EQ(first_four(kSmallStockfish, Rounding::kNearest), (std::vector<double>{2, -2, 4, -4}));
}

TEST(Quantise, AddsSharedTensorsAndFoldsTheKings) {
  Model model = Zeros(kSmallStockfish);
  // Bank 0 is the king on h8.
  std::ranges::fill(model["features.factor"].subspan(640 * 6, 64 * 6), 1);
  std::ranges::fill(model["features.factor"].subspan(704 * 6), 2);
  model["features.weight"][(640 + 63) * 6] = 4;
  model["dense1.shared_weight"][7] = 0.5;
  model["dense1.weight"][18 + 7] = 0.25;
  model["dense1.shared_bias"][2] = 1;
  const EngineNet net = ExportNet(model, {});
  const std::vector<double> features = Stored(net, "features.weight");
  ASSERT_EQ(features.size(), 22528 * 6);
  EXPECT_EQ(features[(640 + 63) * 6], 5 * 127);
  EXPECT_EQ(features[(640 + 62) * 6], 2 * 127);
  EXPECT_EQ(features[(704 + 640 + 62) * 6], 127);
  EXPECT_EQ(features[(704 + 640 + 63) * 6], 2 * 127);
  EXPECT_EQ(Stored(net, "dense1.weight")[7], 32);
  EXPECT_EQ(Stored(net, "dense1.weight")[18 + 7], 48);
  EXPECT_EQ(Stored(net, "dense1.bias")[7 * 3 + 2], 8128);
}

TEST(Quantise, WeightsOnTheirClampsFit) {
  for (const char* options : {kSmallStockfish, kTwoBanks, "--width=4 --hidden=2:2"}) {
    const Layout layout = ParseArchitecture(options).MakeLayout();
    for (const float sign : {-1, 1}) {
      Model model = Zeros(options);
      for (const Segment& segment : layout.segments()) {
        if (std::isfinite(segment.clamp))
          std::ranges::fill(model[segment.name], sign * segment.clamp);
      }
      if (options == kSmallStockfish) {
        Random random(1, "shared");
        const std::span<float> shared = model["dense1.shared_weight"];
        for (float& weight : shared) weight = random.Uniform(-30, 30);
        const std::span<float> own = model["dense1.weight"];
        for (size_t i = 0; i < own.size(); ++i) {
          own[i] = sign * (127.0F / 64) - shared[i % shared.size()];
        }
      }
      for (const double value : Stored(ExportNet(model, {}), "dense1.weight")) {
        ASSERT_EQ(value, sign * 127) << options;
      }
    }
  }
}

TEST(Quantise, OverflowNamesTheWeightAndItsPlace) {
  Model model = Zeros("--width=4 --hidden=2");
  model["dense1.weight"][9] = -2;
  EXPECT_EQ(Stored(ExportNet(model, {}), "dense1.weight")[9], -128);
  model["dense1.weight"][9] = 2;
  EXPECT_FAILS(ExportNet(model, {}),
               "tensor dense1.weight, element 9: the weight 2 times 64 overflows int8, whose limit "
               "is 127 (a weight of 1.98438), at offset 6161");
  EXPECT_FAILS(ExportNet(model, {.transpose = false}), "at offset 6155");
  model = Zeros(kSmallStockfish);
  model["psqt.factor"][0] = -3e5;
  EXPECT_FAILS(ExportNet(model, {}), "psqt.weight plus psqt.factor, element 0");
}

TEST(Dequantise, SplitsSumsSoThatTheClampsChangeNothing) {
  const Layout layout = ParseArchitecture(kTwoBanks).MakeLayout();
  Model model = Zeros(kTwoBanks);
  Random random(2, "extremes");
  for (const char* name : {"features.weight", "features.factor"}) {
    for (float& weight : model[name]) weight = std::clamp(random.Uniform(-2, 2), -0.99, 0.99);
  }
  const EngineNet net = ExportNet(model, {});
  Model imported = ImportNet(net);
  for (const Segment& segment : layout.segments()) {
    for (float& weight : imported[segment.name]) {
      weight = std::clamp(weight, -segment.clamp, segment.clamp);
    }
  }
  EXPECT_TRUE(ExportNet(imported, {}).bytes == net.bytes);
}

TEST(Description, LastsAsLongAsTheWeights) {
  const testing::TempDir folder;
  const std::string text("caf\xe9 100%41\n\0!", 14);
  const EngineNet net =
      ExportNet(testing::RandomNet(ParseArchitecture(kSmallStockfish), 1), {.description = text});
  testing::SaveModel(ImportNet(net), folder / "model");
  Model model = ReadModel(folder / "model");
  EXPECT_EQ(model.header, net.architecture.ToHeader());
  EXPECT_TRUE(ExportNet(model, {}).bytes == net.bytes);
  EXPECT_EQ(ExportNet(model, {.description = ""}).description, "");
  model["features.bias"][0] += 0.01;
  EXPECT_EQ(ExportNet(model, {}).description, "Trained with Hone, starting from: " + text);
  model.header.notes.clear();
  EXPECT_EQ(ExportNet(model, {}).description, "Trained with Hone");
}

}  // namespace
}  // namespace hone::nnue
