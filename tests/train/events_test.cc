#include "train/events.h"

#include <cmath>

#include "base/format.h"
#include "io/input.h"
#include "io/tfrecord.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

std::string Hex(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

// These records came from another encoder, and TensorBoard reads them.
TEST(EventsTest, MatchesKnownRecords) {
  constexpr double kTime = 1700000000;
  EXPECT_EQ(Hex(VersionEvent(kTime)),
            "1800000000000000a37f4b220900000040fc54d9411a0d627261696e2e4576656e743a32eced8f9d");
  EXPECT_EQ(Hex(StartEvent(kTime, 3)),
            "0f000000000000006d532b090900000040fc54d94110033a020801c78f2cbc");
  EXPECT_EQ(Hex(ScalarEvent(kTime, 2000, {"loss/value loss", 0.5})),
            "2600000000000000734fe3000900000040fc54d94110d00f2a180a160a0f6c6f73732f76616c7565206c"
            "6f7373150000003f2bbfe922");
  EXPECT_EQ(Hex(HistogramEvent(kTime, 2000, "w", {-1, 2, 4, 2, 5.5, {0, 1, 2}, {1, 2, 1}})),
            "76000000000000004e43f07d0900000040fc54d94110d00f2a680a660a01772a6109000000000000f0bf"
            "110000000000000040190000000000001040210000000000000040290000000000001640321800000000"
            "00000000000000000000f03f00000000000000403a18000000000000f03f000000000000004000000000"
            "0000f03fa6088b6b");
}

TEST(EventsTest, HistogramsCoverTheFiniteValues) {
  const Histogram spread = Histogram::Of(std::vector<float>{NAN, 31, 1, 2.5, INFINITY});
  EXPECT_EQ(spread.count, 3);
  EXPECT_EQ(spread.sum, 34.5);
  EXPECT_DOUBLE_EQ(spread.right_edges.front(), 2);
  EXPECT_EQ(spread.right_edges.back(), 31);
  std::vector<double> counts(30);
  counts[0] = counts[1] = counts[29] = 1;
  EXPECT_EQ(spread.counts, counts);
  EXPECT_EQ(Histogram::Of(std::vector<float>{7, 7}).counts, std::vector<double>{2});
}

TEST(TfRecordTest, ReadsWhatItFramesAndNoticesAnyDamage) {
  const TempDir dir;
  const auto read = [&](const std::string& bytes) {
    WriteFile(dir / "records", bytes);
    Input input(dir / "records");
    std::vector<std::string> payloads;
    for (std::string payload; ReadTfRecord(input, payload);) payloads.push_back(payload);
    return payloads;
  };
  const std::string record = FrameTfRecord("123456789");
  EXPECT_EQ(Hex(record.substr(record.size() - 4)), "e5b08ac7");
  EXPECT_EQ(read(record + FrameTfRecord("")), (std::vector<std::string>{"123456789", ""}));
  for (size_t i = 1; i < record.size(); ++i) {
    std::string damaged = record;
    damaged[i] ^= 4;
    EXPECT_FAILS(read(damaged), "damaged");
    EXPECT_FAILS(read(record.substr(0, i)), "offset");
  }
}

}  // namespace
}  // namespace hone::testing
