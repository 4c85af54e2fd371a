#include "base/tool.h"
#include "train/metric_log.h"

namespace {

constexpr std::string_view kUsage = R"(
Adds outside results, such as a match's Elo, to the validation curves of a trainer's --log-dir.
The part of a name before a / groups the charts. The trainer may be running.

Usage:   log-scalars [options] LOG-DIR NAME=VALUE...
Example: log-scalars --step=20000 exp/log strength/elo=35.2 strength/draws=0.61
)";

hone::Scalar ParseScalar(const std::string& word) {
  const size_t equals = word.rfind('=');
  if (equals == 0 || equals == std::string::npos) {
    hone::FailUsage("expected NAME=VALUE, found {}", hone::Excerpt(word));
  }
  float value = 0;  // An event holds no more than a float.
  hone::Scalar scalar{word.substr(0, equals), 0};
  hone::ParseValue(word.substr(equals + 1), value);
  hone::ParseValue(word.substr(equals + 1), scalar.value);
  return scalar;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    std::optional<int64_t> step;
    tool.options().Add("step", &step, 0, 1e18, "Step of the results; by default the last logged");
    const std::vector<std::string> words = tool.Parse(2, Tool::kAny);
    std::vector<Scalar> scalars;
    for (size_t i = 1; i < words.size(); ++i) scalars.push_back(ParseScalar(words[i]));
    if (!step) step = LastLoggedStep(words[0]);
    if (!step) Fail("{} holds no logged step; give --step to start a new log", words[0]);
    MetricLog(words[0], MetricLog::kValidation).Write(*step, scalars, MetricLog::Source::kOutside);
    Log("Logged {} at step {}", scalars.size() == 1 ? scalars[0].tag : "the results", *step);
  });
}
