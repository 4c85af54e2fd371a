#include "optim/running_average.h"

#include <algorithm>
#include <cmath>

#include "compute/cpu/cpu_device.h"
#include "compute/map.h"
#include "optim/saved_state.h"
#include "optim/vector_kernels.h"

namespace hone {
namespace {

constexpr int64_t kMostLatestUpdates = 256;
constexpr double kLongestWindow = 1e15;

}  // namespace

void AverageOptions::Register(OptionSet& options) {
  options.Section("Model average (validated and saved in place of the last weights)");
  options.Add("average-window", &window, 0, 1,
              "Window as a share of all updates so far; the average covers one to two windows. "
              "0 turns it off");
  options.Add("min-average-window", &min_window, 1, kLongestWindow,
              "Shortest window, in updates, unless one pass or the longest window is shorter");
  options.Add("max-average-window", &max_window, 1, kLongestWindow,
              "Longest window, in updates; by default one pass over the data");
  options.Add("average-on-cpu", &on_cpu,
              "Keep the average in host memory: smaller on the GPU, slower");
}

void AverageOptions::Finish(const OptionSet& options) const {
  if (window > 0) return;
  options.Refuse({"min-average-window", "max-average-window", "average-on-cpu"},
                 "without --average-window");
}

RunningAverage::RunningAverage(Device& device, Parameters& parameters,
                               const AverageOptions& options, int64_t steps_per_pass)
    : device_(device),
      parameters_(parameters),
      options_(options),
      steps_per_pass_(steps_per_pass),
      host_(options.on_cpu && device.is_gpu() ? cpu::NewDevice() : nullptr),
      home_(host_ ? *host_ : device),
      share_(home_, 1),
      closed_(home_, parameters.layout.size()),
      open_(home_, parameters.layout.size()),
      latest_(home_, parameters.layout.size()) {
  if (host_) host_weights_ = Buffer<float>(*host_, parameters.layout.size());
}

void RunningAverage::Blend(float* mean, const float* value) {
  Map(home_, ExtentOf(parameters_.layout), BlendOp{mean, value, share_.device_data()});
}

void RunningAverage::Merge(float* mean, int64_t& count, const Buffer<float>& other,
                           int64_t other_count) {
  if (other_count == 0) return;
  count += other_count;
  share_.SendOne(static_cast<double>(other_count) / count);
  Blend(mean, other.data());
}

void RunningAverage::BeginStep() {
  ++updates_;
  share_.SendOne(1.0 / ++latest_count_);
}

void RunningAverage::Add() {
  if (!host_) Blend(latest_.data(), parameters_.weights.data());
}

bool RunningAverage::WindowIsFull() const {
  const int64_t longest = options_.max_window.value_or(steps_per_pass_);
  const auto share = static_cast<int64_t>(std::floor(updates_ * options_.window));
  const int64_t shortest = std::min(options_.min_window, steps_per_pass_);
  return open_count_ + latest_count_ >= std::min(longest, std::max(shortest, share));
}

void RunningAverage::EndStep() {
  if (host_) {
    device_.Download(host_weights_.data(), parameters_.weights.data(), host_weights_.bytes());
    Blend(latest_.data(), host_weights_.data());
  }
  const bool full = WindowIsFull();
  if (!full && latest_count_ < kMostLatestUpdates) return;
  Merge(open_.data(), open_count_, latest_, std::exchange(latest_count_, 0));
  if (!full) return;
  closed_count_ = 0;
  Merge(closed_.data(), closed_count_, open_, std::exchange(open_count_, 0));
}

void RunningAverage::Publish() {
  if (updates_ == 0) return;
  float* mean = host_ ? host_weights_.data() : parameters_.weights.data();
  int64_t merged = 0;
  Merge(mean, merged, closed_, closed_count_);
  Merge(mean, merged, open_, open_count_);
  Merge(mean, merged, latest_, latest_count_);
  if (host_) device_.Upload(parameters_.weights.data(), mean, host_weights_.bytes());
}

void RunningAverage::List(SavedState& state) {
  state.Add("average-closed", home_, closed_);
  state.Add("average-open", home_, open_);
  state.Add("average-latest", home_, latest_);
  state.Add("average-updates", &updates_);
  state.Add("average-closed-count", &closed_count_);
  state.Add("average-open-count", &open_count_);
  state.Add("average-latest-count", &latest_count_);
}

}  // namespace hone
