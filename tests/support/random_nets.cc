#include "support/random_nets.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "support/parse_options.h"

namespace hone::testing {

nnue::Architecture ParseArchitecture(const std::string& options) {
  return ParseOptions<nnue::Architecture>(options);
}

Model RandomNet(const nnue::Architecture& net, uint64_t seed) {
  const Layout layout = net.MakeLayout();
  Model model = Model::Zeros(net.ToHeader(), layout);
  for (const Segment& segment : layout.segments()) {
    const bool is_matrix = segment.name.starts_with("dense") && segment.shape.size() == 2;
    const double bound = is_matrix ? std::min(0.9, 3 / std::sqrt(segment.shape[1])) : 0.15;
    const double centre = segment.name.ends_with(".bias") ? 0.3 : 0;
    Random random(seed, segment.name);
    for (float& weight : model[segment.name]) weight = centre + random.Uniform(-bound, bound);
  }
  return model;
}

void SaveModel(const Model& model, const std::string& path) {
  WriteModel(model, *OpenModelOutput(path));
}

}  // namespace hone::testing
