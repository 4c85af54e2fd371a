#include "optim/running_average.h"

#include "rig.h"

namespace hone::testing {
namespace {

// Averages a weight that the test sets, beside one that never changes.
struct Averaged {
  static constexpr float kStill = 0.1;

  Averaged(Device& device, const std::string& options, int64_t steps_per_pass = 1 << 30)
      : parameters(device, LayoutOf({{"w", {2}}})),
        average(device, parameters, ParseOptions<AverageOptions>(options), steps_per_pass),
        replayer(device.NewReplayer()) {}

  void Add(float weight) {
    parameters.weights.Upload(std::vector{weight, kStill});
    average.BeginStep();
    replayer->Run(0, [&] { average.Add(); });
    average.EndStep();
  }

  float Mean() {
    average.Publish();
    const std::vector<float> weights = parameters.weights.Download();
    EXPECT_EQ(weights[1], kStill);
    return weights[0];
  }

  Parameters parameters;
  RunningAverage average;
  std::unique_ptr<Replayer> replayer;
};

using RunningAverageTest = DeviceTest;

TEST_P(RunningAverageTest, MatchesPaddlesWindows) {
  SKIP_WITHOUT_DATA();
  const std::vector<Row> rows = ReadTable(DataPath("optimizers/model_average.tsv"));
  ASSERT_EQ(rows.size(), 120);
  for (const char* on_cpu : {"false", "true"}) {
    std::optional<Averaged> run;
    for (const Row& row : rows) {
      if (row.at("step") == "1") {
        run.emplace(device(), fmt::format("--average-window={} --min-average-window={} "
                                          "--max-average-window={} --average-on-cpu={}",
                                          row.at("average_window"), row.at("min_window"),
                                          row.at("max_window"), on_cpu));
      }
      run->Add(std::stof(row.at("step")));
      EXPECT_EQ(run->average.count(), std::stoi(row.at("count"))) << row.at("case");
      EXPECT_NEAR(run->Mean(), std::stod(row.at("average")), 1e-5) << row.at("case");
    }
  }
}

TEST_P(RunningAverageTest, AWindowIsAtMostAPassByDefault) {
  Averaged run(device(), "--average-window=0.9 --min-average-window=10000", 10);
  for (int step = 1; step <= 45; ++step) run.Add(step);
  EXPECT_EQ(run.average.count(), 15);
  EXPECT_FLOAT_EQ(run.Mean(), 38);
}

TEST_P(RunningAverageTest, ALongWindowStillFeelsSmallChanges) {
  // One running mean in fp32 would ignore a change of 1e-4 after 2000 updates.
  Averaged run(device(), "--average-window=1 --min-average-window=10000");
  for (int step = 0; step < 4096; ++step) run.Add(step < 2048 ? 1 : 1.0001);
  EXPECT_NEAR(run.Mean(), 1.00005, 1e-6);
}

ON_EVERY_DEVICE(RunningAverageTest);

}  // namespace
}  // namespace hone::testing
