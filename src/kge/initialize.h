#pragma once

#include <optional>

#include "kge/architecture.h"

namespace hone::kge {

enum class Initializer { kNormal, kUniform, kXavierNormal, kXavierUniform };

struct InitOptions {
  Initializer kind = Initializer::kNormal;
  std::optional<double> scale;
  std::optional<double> lower;
  double core_scale = 1;

  void Register(OptionSet& options);
  void Finish(const OptionSet& options, const Architecture& net) const;
};

// The weights depend on the seed alone, not on the threads or the device.
Model NewModel(const Architecture& net, const InitOptions& options, uint64_t seed);

}  // namespace hone::kge
