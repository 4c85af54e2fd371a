#pragma once

#include <string_view>
#include <vector>

#include "optim/optimizer.h"
#include "support/devices.h"
#include "support/parse_options.h"
#include "support/testing.h"

namespace hone::testing {

inline Layout LayoutOf(const std::vector<Segment>& segments) {
  Layout layout;
  for (const Segment& segment : segments) layout.Add(segment);
  return layout;
}

// Random values for a flat buffer, with zeros in its padding.
inline std::vector<float> RandomFlat(const Layout& layout, uint64_t seed, double bound = 1) {
  std::vector<float> flat = RandomFloats(layout.size(), seed, bound);
  for (const Segment& segment : layout.segments()) {
    for (int64_t i = segment.offset + segment.size; i % Layout::kBlock != 0; ++i) flat[i] = 0;
  }
  return flat;
}

inline Parameters ParametersOf(Device& device, const Layout& layout, std::span<const float> start) {
  Parameters parameters(device, layout);
  parameters.weights.Upload(start);
  return parameters;
}

// An optimizer that is handed its gradients, and whose steps are replayed like a trainer's.
struct Rig {
  Rig(Device& device, const Layout& layout, std::span<const float> start, std::string_view options,
      bool skip_non_finite = false, const std::vector<SparseTable>& tables = {})
      : parameters(ParametersOf(device, layout, start)),
        optimizer(device, parameters, ParseOptions<OptimizerOptions>(options), skip_non_finite,
                  tables),
        sums(device, 2),
        replayer(device.NewReplayer()) {}

  void Begin(double rate, double gradient_factor = 1) {
    optimizer.BeginStep(++steps, rate, gradient_factor);
    replayer->Run(0, [&] { optimizer.CatchUp(); });
  }

  // Returns the optimizer's report.
  double Update(std::span<const float> gradients, double loss = 0) {
    parameters.gradients.Upload(gradients);
    sums.Upload(std::vector{loss, 0.0});
    replayer->Run(1, [&] { optimizer.Update(sums.data(), sums.data() + 1); });
    return sums.Download()[1];
  }

  double Step(double rate, std::span<const float> gradients, double loss = 0) {
    Begin(rate);
    return Update(gradients, loss);
  }

  std::vector<float> weights() const { return parameters.weights.Download(); }

  std::vector<float> Published() {
    const std::vector<float> raw = weights();
    optimizer.Publish();
    std::vector<float> published = weights();
    parameters.weights.Upload(raw);
    return published;
  }

  Parameters parameters;
  Optimizer optimizer;
  Buffer<double> sums;
  std::unique_ptr<Replayer> replayer;
  int64_t steps = 0;
};

}  // namespace hone::testing
