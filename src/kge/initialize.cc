#include "kge/initialize.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.h"
#include "base/round_up.h"
#include "base/threads.h"

namespace hone::kge {
namespace {

constexpr double kUsualScale = 0.1;
constexpr double kHuge = 1e6;
constexpr size_t kPiece = 1 << 14;

// Normal with deviation `high`, or uniform from `low` to `high`.
struct Distribution {
  bool is_normal;
  double low;
  double high;

  static Distribution Normal(double deviation) { return {true, 0, deviation}; }
  static Distribution Within(double bound) { return {false, -bound, bound}; }
};

Distribution ForTable(const InitOptions& options, const Shape& shape) {
  const double xavier = options.scale.value_or(1) * std::sqrt(2.0 / (shape[0] + shape[1]));
  const double scale = options.scale.value_or(kUsualScale);
  switch (options.kind) {
    case Initializer::kNormal:
      return Distribution::Normal(scale);
    case Initializer::kUniform:
      return {false, options.lower.value_or(-scale), scale};
    case Initializer::kXavierNormal:
      return Distribution::Normal(xavier);
    default:
      return Distribution::Within(std::numbers::sqrt3 * xavier);
  }
}

void Draw(std::span<float> values, const Distribution& from, const Random& stream) {
  ParallelFor(DivideUp(values.size(), kPiece), [&](int64_t piece) {
    Random random = stream.Fork(piece);
    const std::span<float> rest = values.subspan(piece * kPiece);
    for (float& value : rest.first(std::min(kPiece, rest.size()))) {
      value = from.is_normal ? from.high * random.Normal() : random.Uniform(from.low, from.high);
    }
  });
}

}  // namespace

void InitOptions::Register(OptionSet& options) {
  options.Section("Starting weights");
  options.AddChoice("init", &kind,
                    {{"normal", Initializer::kNormal},
                     {"uniform", Initializer::kUniform},
                     {"xavier-normal", Initializer::kXavierNormal},
                     {"xavier-uniform", Initializer::kXavierUniform}},
                    "Of entities and relations; rotate's angles are always uniform");
  options.Add("init-scale", &scale, 0, kHuge,
              "Deviation of normal and upper end of uniform: 0.1. Gain of xavier: 1");
  options.Add("init-lower", &lower, -kHuge, kHuge, "Lower end of uniform: minus --init-scale");
  options.Add("core-init-scale", &core_scale, 0, kHuge, "For tucker: deviation of the core");
}

void InitOptions::Finish(const OptionSet& options, const Architecture& net) const {
  if (kind != Initializer::kUniform) options.Refuse({"init-lower"}, "without --init=uniform");
  if (net.scorer != Scorer::kTucker) options.Refuse({"core-init-scale"}, "without --scorer=tucker");
  if (lower && *lower > scale.value_or(kUsualScale)) {
    FailUsage("--init-lower: expected at most --init-scale, found {}", *lower);
  }
}

Model NewModel(const Architecture& net, const InitOptions& options, uint64_t seed) {
  const Layout layout = net.MakeLayout();
  Model model = Model::Zeros(net.ToHeader(), layout);
  for (const Segment& segment : layout.segments()) {
    const std::string& name = segment.name;
    const auto draw = [&](const Distribution& from) {
      Draw(model[name], from, Random(seed, name));
    };
    if (name == "relations" && net.scorer == Scorer::kRotatE) {
      draw(Distribution::Within(std::numbers::pi));
    } else if (name == "entities" || name == "relations") {
      draw(ForTable(options, segment.shape));
    } else if (name == "core") {
      draw(Distribution::Normal(options.core_scale));
    } else if (name.ends_with(".variance")) {
      std::ranges::fill(model[name], 1.0F);
    } else if (!name.ends_with(".mean")) {
      const int64_t inputs = layout[name.substr(0, name.find('.')) + ".weight"].shape.back();
      draw(Distribution::Within(1 / std::sqrt(inputs)));
    }
  }
  return model;
}

}  // namespace hone::kge
