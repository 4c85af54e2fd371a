#include "speech/plan_cache.h"

#include <algorithm>

#include "base/error.h"

namespace hone::speech {
namespace {

constexpr size_t kMostPlans = 1024;

TimeRange GradientTimes(const NetworkOptions& options, const std::vector<WantedOutput>& outputs) {
  if (!options.max_gradient_time_relative) {
    return {options.min_gradient_time, options.max_gradient_time};
  }
  int64_t last = std::numeric_limits<int32_t>::min();
  for (const WantedOutput& output : outputs) last = std::max<int64_t>(last, output.times.back());
  return {options.min_gradient_time, last + *options.max_gradient_time_relative};
}

NodeTimes WantedTimes(const kaldi::Network& description, const std::vector<WantedOutput>& outputs,
                      const std::string& example) {
  NodeTimes wanted;
  for (const WantedOutput& output : outputs) {
    const int node = description.FindNode(output.node);
    if (node < 0 || description.nodes[node].kind != kaldi::Node::Kind::kOutput) {
      Fail("{}: the model has no output named '{}'", example, output.node);
    }
    if (output.times.empty() || !wanted.emplace(node, output.times).second) {
      Fail("{}: the output '{}' is empty or given twice", example, output.node);
    }
  }
  return wanted;
}

}  // namespace

const PlanCache::Compiled& PlanCache::Find(Request request, const std::string& example) {
  if (const auto known = plans_.find(request); known != plans_.end()) return known->second;
  if (plans_.size() == kMostPlans) plans_.clear();
  Compiled compiled = Compile(request, example);
  return plans_.emplace(std::move(request), std::move(compiled)).first->second;
}

PlanCache::Compiled PlanCache::Compile(const Request& request, const std::string& example) {
  const NodeTimes wanted = WantedTimes(description_, request.outputs, example);
  const Pass pass = request.pass;
  Plan plan =
      MakePlan(description_, TraceFrames(description_, request.inputs, wanted, example),
               pass == Pass::kTraining, [&](int node) { return layers_[node]->Traits(pass); });
  std::vector<int> steps;
  steps.reserve(request.outputs.size());
  for (const WantedOutput& output : request.outputs) {
    steps.push_back(std::ranges::find(plan.steps, description_.FindNode(output.node), &Step::node) -
                    plan.steps.begin());
  }
  const TimeRange times = GradientTimes(options_, request.outputs);
  return {++plans_made_, {device_, std::move(plan), pass, times, layers_}, steps};
}

}  // namespace hone::speech
