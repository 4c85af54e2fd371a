#pragma once

// The rows of a component's tensor of statistics.

namespace hone::speech {

// Rows of block_dim columns.
struct BatchNormRows {
  enum : int { kCount, kSum, kSquares, kRows };
};

// Rows of output_dim columns. The file's totals of the last two are their sums over the columns.
struct ActivationRows {
  enum : int {
    kCount,
    kValues,
    kDerivatives,
    kGradientCount,
    kGradientSquares,
    kRepaired,
    kProcessed,
    kRows
  };
};

}  // namespace hone::speech
