#pragma once

#include <cstring>
#include <vector>

#include "base/error.h"
#include "optim/parameters.h"
#include "optim/weight_copy.h"

namespace hone::testing {

// Has a test's task read the tensor `table`, its first, through a copy, as a GPU reads 16-bit ones.
// Every run then fails if the loop ever leaves that out of date.
class CopiedTable {
 public:
  CopiedTable(Device& device, const Parameters& parameters)
      : device_(device),
        parameters_(parameters),
        values_(device, parameters.layout["table"].size) {}

  WeightCopy HandOver() {
    step_copies_ = false;
    return Copy();
  }

  std::vector<float> ForStep() const {
    if (step_copies_) return ForValidation();
    std::vector<float> values = values_.Download();
    if (std::memcmp(values.data(), parameters_.weights.Download().data(), values_.bytes()) != 0) {
      Fail("a step has read a stale copy");
    }
    return values;
  }

  std::vector<float> ForValidation() const {
    MakeCopy(device_, Copy());
    return values_.Download();
  }

 private:
  WeightCopy Copy() const {
    const Matrix weights = parameters_.Weights("table");
    return {weights, Matrix::Of(values_.data(), weights.rows, weights.cols)};
  }

  Device& device_;
  const Parameters& parameters_;
  Buffer<float> values_;
  bool step_copies_ = true;
};

}  // namespace hone::testing
