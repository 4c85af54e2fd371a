#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "base/function_ref.h"
#include "optim/parameters.h"

namespace hone::testing {

// Runs a step and returns the offsets that it gave to FinishedFrom. Fails the test unless they
// fall, and unless each gradient stayed as it was when it was announced.
inline std::vector<int64_t> CheckFinishedGradients(Parameters& parameters,
                                                   FunctionRef<void()> step) {
  std::vector<int64_t> offsets;
  std::vector<std::vector<float>> announced;
  parameters.on_finished = [&](int64_t offset) {
    if (!offsets.empty()) {
      EXPECT_LT(offset, offsets.back());
    }
    offsets.push_back(offset);
    announced.push_back(parameters.gradients.Download());
  };
  step();
  parameters.on_finished = nullptr;
  const std::vector<float> last = parameters.gradients.Download();
  for (size_t i = 0; i < offsets.size(); ++i) {
    EXPECT_TRUE(std::equal(last.begin() + offsets[i], last.end(), &announced[i][offsets[i]]))
        << "gradients from " << offsets[i] << " changed after they were announced";
  }
  return offsets;
}

}  // namespace hone::testing
