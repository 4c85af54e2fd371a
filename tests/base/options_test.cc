#include "base/command_line.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

enum class Colour { kRed, kDarkBlue };

class OptionsTest : public ::testing::Test {
 protected:
  OptionsTest() {
    options.Add("batch-size", &batch_size, 1, 1e9, "");
    options.Add("rate", &rate, "");
    options.Add("flag", &flag, "");
    options.Add("name", &name, "");
    options.Add("weights", &weights, "");
    options.Add("memory", &memory, "");
    options.AddRepeated("data", &data, "");
    options.AddChoice("colour", &colour, {{"red", Colour::kRed}, {"dark-blue", Colour::kDarkBlue}},
                      "");
  }

  std::vector<std::string> Parse(const std::vector<std::string>& words) {
    CommandLine(words).ApplyTo(options);
    return ArgumentsOf(words);
  }

  OptionSet options;
  int64_t batch_size = 16;
  std::optional<double> rate;
  bool flag = false;
  std::string name = "default";
  std::vector<double> weights;
  ByteSize memory;
  std::vector<std::string> data;
  Colour colour = Colour::kRed;
  TempDir folder;
};

using Words = std::vector<std::string>;

TEST_F(OptionsTest, FollowsKaldisRules) {
  EXPECT_EQ(
      Parse({"--Batch_Size= 3 ", "--batch-size=1e8", "--flag", "--name=", "--data=a", "--data=b=c",
             "--colour=Dark_Blue", "--weights=3:0.5", "--memory=1.5k", "-", "-x", "a b"}),
      (Words{"-", "-x", "a b"}));
  EXPECT_EQ(batch_size, 100'000'000);
  EXPECT_TRUE(flag);
  EXPECT_EQ(name, "");
  EXPECT_EQ(data, (Words{"a", "b=c"}));
  EXPECT_EQ(colour, Colour::kDarkBlue);
  EXPECT_EQ(weights, (std::vector{3.0, 0.5}));
  EXPECT_EQ(memory.bytes, 1536U);
  EXPECT_FALSE(rate.has_value());
  EXPECT_EQ(Parse({"--flag=F", "--", "--name=x"}), Words{"--name=x"});
  EXPECT_FALSE(flag);
}

TEST_F(OptionsTest, NamesWhatIsWrong) {
  EXPECT_FAILS(Parse({"--batch=3"}), "unknown option \"--batch\"");
  EXPECT_FAILS(Parse({"--batch-size", "3"}), "--batch-size=VALUE");
  EXPECT_FAILS(Parse({"--batch-size=0"}), "from 1 to");
  EXPECT_FAILS(Parse({"--batch-size=16.384"}), "whole number");
  EXPECT_FAILS(Parse({"--batch-size=1e30"}), "whole number");
  EXPECT_FAILS(Parse({"--rate=0,5"}), "--rate: expected a number");
  EXPECT_FAILS(Parse({"--rate=nan"}), "--rate: expected a number");
  EXPECT_FAILS(Parse({"--flag=yes"}), "true or false");
  EXPECT_FAILS(Parse({"--flag="}), "true or false");
  EXPECT_FAILS(Parse({"--memory=1X"}), "512M");
  EXPECT_FAILS(Parse({"--colour=green"}), "red, dark-blue");
  EXPECT_FAILS(Parse({"in", "--flag"}), "come before the arguments");
}

TEST_F(OptionsTest, ALengthOnTheCommandLineReplacesAnyOfAConfigFile) {
  const auto given = [&](const std::string& config, Words words) {
    OptionSet lengths;
    for (const char* option : {"steps", "epochs", "epoch-size", "decay-epochs"}) {
      lengths.Add(option, &batch_size, "");
    }
    WriteFile(folder / "a", config);
    words.push_back("--config=" + folder / "a");
    CommandLine(words).ApplyKnownTo(lengths);
    CommandLine(words).ApplyTo(lengths);
    Words names;
    for (const OptionSet::Option& option : lengths.all()) {
      if (option.given) names.push_back(option.name);
    }
    return Join(names, " ");
  };
  EXPECT_EQ(given("--epochs=2\n--Epoch_Size=9", {"--steps=1"}), "steps");
  EXPECT_EQ(given("--steps=2\n--epoch-size=9", {"--epochs=1"}), "epochs epoch-size");
  EXPECT_EQ(given("--epoch-size=9\n--decay-epochs=1", {"--steps=1"}),
            "steps epoch-size decay-epochs");
  EXPECT_EQ(given("--steps=2\n--epochs=2", {}), "steps epochs");
  EXPECT_EQ(given("--steps=2", {"--steps=1", "--epochs=1"}), "steps epochs");
}

TEST_F(OptionsTest, TheCommandLineWinsOverConfigFiles) {
  WriteFile(folder / "a", "\xef\xbb\xbf--batch-size=5 # five\r\n\r\n  --name=\"a b\"\r\n--flag");
  Parse({"--batch-size=7", "--config=" + folder / "a"});
  EXPECT_EQ(batch_size, 7);
  EXPECT_EQ(name, "\"a b\"");
  EXPECT_TRUE(flag);

  WriteFile(folder / "b", "# title\nbatch-size=5\n");
  EXPECT_FAILS(Parse({"--config=" + folder / "b"}), "b, line 2");
  EXPECT_FAILS(Parse({"--config=" + folder / "absent"}), "absent");
  EXPECT_FAILS(Parse({"--config=" + folder.path()}), folder.path());
}

TEST_F(OptionsTest, TheHelpShowsWholeDefaults) {
  options.SetDefault("name", "a,b");
  EXPECT_NE(DescribeOptions(options).find("--name=a,b"), std::string::npos);
}

TEST_F(OptionsTest, ALateDefaultYieldsToTheUser) {
  Parse({"--rate=0.5"});
  options.SetDefault("rate", "1");
  options.SetDefault("batch-size", "9");
  EXPECT_EQ(options.Values().at("rate"), "0.5");
  EXPECT_EQ(batch_size, 9);
  EXPECT_FAILS(options.Refuse({"batch-size", "rate"}, "here"), "--rate has no effect here");
}

}  // namespace
}  // namespace hone::testing
