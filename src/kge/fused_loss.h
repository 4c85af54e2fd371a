#pragma once

#include <memory>

#include "base/function_ref.h"
#include "kge/comparison.h"

namespace hone::kge {

struct LossOp;

// Dot products and their loss in one GPU kernel, which writes the scores' gradients but no scores.
class FusedLoss {
 public:
  // Vectors and candidates have 16 bits and are read in whole tiles: their memory runs on to a
  // multiple of this many rows, and their rows are Padded with zeros.
  static constexpr int kTileSide = 128;
  // What the memory of a block's scores and vector gradients must have after its last row.
  static constexpr int kSpareRows = 1;

  virtual ~FusedLoss() = default;

  // Adds the loss to *total and finds the vectors' gradients. `backward` is the Backward of the
  // dot products, and gets factors that are scaled in other ways than the block's.
  virtual void Run(const LossOp& loss, const Compared& block, double* total,
                   FunctionRef<void(const Compared&)> backward) = 0;
};

// For blocks of up to `capacity` rows. The number of the candidates' rows is Padded too.
std::unique_ptr<FusedLoss> NewFusedLoss(Device& gpu, const Matrix& candidates, int64_t capacity);

}  // namespace hone::kge
