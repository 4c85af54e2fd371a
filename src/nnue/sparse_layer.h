#pragma once

#include <memory>
#include <vector>

#include "compute/device.h"
#include "nnue/grid.h"
#include "nnue/relations.h"

namespace hone::nnue {

// A table with one row for each feature. `factor` and `bias` may be empty.
struct SparseTable {
  Matrix weights;
  Matrix factor;
  Matrix bias;
  Matrix weight_gradients;
  // One row for each view: the sums after Forward, and their gradients before Backward.
  Matrix sums;
  // Of the weights with the factor, and of the bias.
  Grid grid;
  int bank_rows = kBankRows;
  // Forward adds to the sums that are there, in place of a bias.
  bool adds = false;

  int banks() const { return static_cast<int>(weights.rows / bank_rows); }
};

// Sums the rows that each view names, in several tables at once. Neither schedule scatters
// gradients row by row: both sort the (row, view) pairs, and so gather in the backward pass too.
template <class AnyView>
class SparseLayer {
 public:
  virtual ~SparseLayer() = default;

  // Call when the weights have changed.
  virtual void Prepare() = 0;
  virtual void Forward(const AnyView* views, int count) = 0;
  // Adds to weight_gradients only, for the views of the last Forward.
  virtual void Backward(const AnyView* views, int count) = 0;
};

// For View and RelationView.
template <class AnyView>
std::unique_ptr<SparseLayer<AnyView>> NewCpuSparseLayer(std::vector<SparseTable> tables);
template <class AnyView>
std::unique_ptr<SparseLayer<AnyView>> NewCudaSparseLayer(Device& device,
                                                         std::vector<SparseTable> tables);

}  // namespace hone::nnue
