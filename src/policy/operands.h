#pragma once

#include <span>

#include "optim/parameters.h"
#include "policy/architecture.h"
#include "policy/convolutions.h"

namespace hone::policy {

enum class Use { kTraining, kFrozen };

// `squares` has Padded(kInputPlanes) columns.
void ExpandPlanes(Device& device, const games::Planes* planes, const Matrix& squares);

// Copies of convolution kernels that have one number of inputs, padded and in the device's operand
// type. They lie one under another, so that a single pass renews them all.
class PaddedKernels {
 public:
  struct Entry {
    std::string layer;
    int padded_outputs;
  };

  PaddedKernels(Device& device, const Parameters& parameters, const std::vector<Entry>& entries,
                Use use, ElementType gradient_type);

  // Of `count` neighbouring entries.
  Matrix weights(int entry, int count = 1) const { return RowsOf(weights_, entry, count); }
  // Empty if frozen.
  Matrix gradients(int entry, int count = 1) const {
    return gradients_ ? RowsOf(gradients_, entry, count) : Matrix();
  }

  void Renew() const;
  // Adds `factor` times those gradients to the parameters' own.
  void AddGradients(int entry, int count, float factor) const;

 private:
  Matrix RowsOf(const Matrix& all, int entry, int count) const {
    return all.Rows(starts_[entry], starts_[entry + count] - starts_[entry]);
  }

  Device& device_;
  const Parameters& parameters_;
  int inputs_;
  std::vector<int64_t> starts_ = {0};
  Buffer<int64_t> offsets_;
  MatrixBuffer weights_;
  MatrixBuffer gradients_;
};

// The 3x3 kernels of all stages.
class StageKernels {
 public:
  StageKernels(Device& device, const Architecture& net, const Parameters& parameters, Use use);

  std::vector<Filter> Filters() const;
  void Renew() const;
  // Those of stages [first, end).
  void AddGradients(int first, int end, float factor) const;

 private:
  int stages_;
  PaddedKernels stem_;
  PaddedKernels rest_;
};

}  // namespace hone::policy
