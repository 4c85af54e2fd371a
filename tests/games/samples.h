#pragma once

#include <map>
#include <string>
#include <vector>

#include "games/training_data.h"

namespace hone::games {

// A position of a batch, by itself.
struct Sample {
  std::vector<uint64_t> planes;
  float result = 0;
  float search_value = 0;
  float search_weight = 0;
  std::map<int, float> policy = {};

  auto operator<=>(const Sample&) const = default;
};

inline void Append(const SampleBatch& batch, std::vector<Sample>& samples) {
  for (size_t i = 0; i < batch.planes.size(); ++i) {
    const Targets& targets = batch.targets[i];
    const auto& words = batch.planes[i].words;
    Sample sample = {{std::begin(words), std::end(words)},
                     targets.result,
                     targets.search_value,
                     targets.search_weight};
    for (int j = targets.policy_begin; j < targets.policy_end; ++j) {
      sample.policy[batch.policy[j].move] = batch.policy[j].share;
    }
    samples.push_back(std::move(sample));
  }
}

inline std::vector<Sample> EverySample(const std::vector<std::string>& files,
                                       const EvaluationDataOptions& options = {}) {
  std::vector<Sample> samples;
  ReadEveryPosition(files, options, 150, [&](const SampleBatch& batch) { Append(batch, samples); });
  return samples;
}

}  // namespace hone::games
