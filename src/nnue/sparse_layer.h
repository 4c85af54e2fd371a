#pragma once

#include <memory>
#include <vector>

#include "compute/device.h"
#include "nnue/grid.h"
#include "nnue/relations.h"
#include "optim/gathered_gradient.h"
#include "optim/weight_copy.h"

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
  // Gets the gradients of some rows of a bank, summed over the banks. It may be empty.
  Matrix summed_gradients = {};
  int first_summed_row = 0;

  int banks() const { return static_cast<int>(weights.rows / bank_rows); }
  Matrix SummedRowsOf(int bank) const {
    return weight_gradients.Rows(int64_t{bank} * bank_rows + first_summed_row,
                                 summed_gradients.rows);
  }
};

// Sums the rows that each view names, in several tables at once. Neither schedule scatters
// gradients row by row: both sort the (row, view) pairs, and so gather in the backward pass too.
template <class AnyView>
class SparseLayer {
 public:
  virtual ~SparseLayer() = default;

  // Adds those that Forward reads. They are the caller's to make when the weights have changed.
  virtual void ListCopies(std::vector<WeightCopy>& copies) const = 0;
  virtual void Forward(const AnyView* views, int count) = 0;
  // Adds to weight_gradients and summed_gradients, for the views of the last Forward. The second
  // are complete after a batch's last pass.
  virtual void Backward(const AnyView* views, int count, bool is_last) = 0;
  // Adds the form in which Backward leaves weight_gradients from now on. Only for tables of more
  // than kBankRows rows, and on a GPU for batches of one pass.
  virtual void HandOver(std::vector<GatheredGradient>& gradients) = 0;
};

// For View and RelationView.
template <class AnyView>
std::unique_ptr<SparseLayer<AnyView>> NewCpuSparseLayer(std::vector<SparseTable> tables);
template <class AnyView>
std::unique_ptr<SparseLayer<AnyView>> NewCudaSparseLayer(Device& device,
                                                         std::vector<SparseTable> tables);

}  // namespace hone::nnue
