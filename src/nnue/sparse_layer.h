#pragma once

#include <memory>
#include <vector>

#include "compute/device.h"
#include "nnue/features.h"

namespace hone::nnue {

// A table with one row for each feature. `factor` and `bias` may be empty.
struct SparseTable {
  Matrix weights;
  Matrix factor;
  Matrix bias;
  Matrix weight_gradients;
  // One row for each view: the sums after Forward, and their gradients before Backward.
  Matrix sums;

  int banks() const { return static_cast<int>(weights.rows / kBankRows); }
};

// Sums the rows that each view names, in several tables at once. Neither schedule scatters
// gradients row by row: both sort the (row, view) pairs, and so gather in the backward pass too.
class SparseLayer {
 public:
  virtual ~SparseLayer() = default;

  // Call when the weights have changed.
  virtual void Prepare() = 0;
  virtual void Forward(const View* views, int count) = 0;
  // Adds to weight_gradients only, for the views of the last Forward.
  virtual void Backward(const View* views, int count) = 0;
};

std::unique_ptr<SparseLayer> NewCpuSparseLayer(std::vector<SparseTable> tables);
std::unique_ptr<SparseLayer> NewCudaSparseLayer(Device& device, std::vector<SparseTable> tables);

}  // namespace hone::nnue
