#include "io/safetensors.h"

#include "base/exception.h"
#include "io/input.h"
#include "io/output.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

class SafetensorsTest : public ::testing::Test {
 protected:
  std::vector<Tensor> Read(const std::string& bytes) {
    WriteFile(path, bytes);
    Input input(path);
    SafetensorsReader reader(input);
    metadata = reader.metadata();
    std::vector<Tensor> tensors;
    while (!reader.AtEnd()) tensors.push_back(reader.Next());
    return tensors;
  }

  static std::string Frame(const std::string& header, const std::string& data) {
    const uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
  }

  std::string Sample() {
    Tensor matrix = Tensor::Zeros("w", {1, 2});
    matrix.floats()[1] = -2;
    const Tensor text = {{"a/b", {3}, "U8"}, "abc"};
    Output output(path, IfExists::kReplace);
    WriteSafetensors(output, {{"step", "5"}}, {text.view(), matrix.view()});
    output.Commit();
    return ReadFile(path);
  }

  TempDir folder;
  std::string path = folder / "t.safetensors";
  Metadata metadata;
};

TEST_F(SafetensorsTest, RoundTripsWithTheWidestTypeFirst) {
  const std::vector<Tensor> tensors = Read(Sample());
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_EQ(tensors[0].shape, (Shape{1, 2}));
  EXPECT_EQ(tensors[0].floats()[1], -2);
  EXPECT_EQ(tensors[1].bytes, "abc");
  EXPECT_EQ(metadata.at("step"), "5");
}

TEST_F(SafetensorsTest, RefusesEveryCutAndEveryChangedDataByte) {
  const std::string whole = Sample();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FAILS(Read(whole.substr(0, size)), "t.safetensors, offset");
  }
  for (size_t at = whole.size() - 11; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    EXPECT_FAILS(Read(damaged), "damaged");
  }
  EXPECT_FAILS(Read(whole + "x"), "expected the end of the file");
}

TEST_F(SafetensorsTest, RefusesHeadersThatDoNotDescribeTheData) {
  const auto entry = [](const std::string& shape, const std::string& range) {
    return R"("w":{"dtype":"U8","shape":[)" + shape + R"(],"data_offsets":[)" + range + "]}";
  };
  EXPECT_EQ(Read(Frame("{" + entry("", "0,1") + "}", "a")).at(0).bytes, "a");
  EXPECT_FAILS(Read(Frame("{" + entry("1", "1,2") + "}", "ab")), "at bytes 0 to 1");
  EXPECT_FAILS(Read(Frame("{" + entry("-1", "0,1") + "}", "a")), "impossible shape");
  EXPECT_FAILS(Read(Frame("{" + entry("1", "0,1") + "," + entry("1", "0,1") + "}", "a")), "twice");
  EXPECT_FAILS(Read(Frame("{" + entry("99999999999", "0,99999999999") + "}", "a")), "the end");
  EXPECT_FAILS(Read(Frame(R"({"__metadata__":{"a":1}})", "")), "bad safetensors header");
  EXPECT_FAILS(Read(Frame(std::string(100000, '['), "")), "a JSON object");
  EXPECT_FAILS(Read(Frame(R"({"w":1})", "")), "a JSON object");
  EXPECT_FAILS(Read(Frame(R"({"w":{"shape":)" + std::string(100000, '['), "")), "nested");
  EXPECT_FAILS(Read(Frame(R"({"w":{"shape":[{}]}})", "")), "nested");
}

TEST_F(SafetensorsTest, RefusesAHeaderOfTooManyEntries) {
  std::string header = "{";
  for (int i = 0; i <= 100'000; ++i) header += '"' + std::to_string(i) + "\":{},";
  EXPECT_FAILS(Read(Frame(header, "")), "at most 100000 entries");
}

}  // namespace
}  // namespace hone::testing
