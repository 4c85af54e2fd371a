#pragma once

#include <span>

#include "compute/buffer.h"

namespace hone::speech {

// All that a preconditioner needs of the rows X, given as parts side by side, and their projection
// H = X B on a basis. It only queues work, and its results are in device memory.
class Projector {
 public:
  // With `has_ones`, X has one more column than `dim`, of ones.
  Projector(Device& device, int dim, bool has_ones, int rank);

  // Says how many rows X has next. True if that moved a buffer.
  bool Reserve(int64_t rows);
  void Project(std::span<const Matrix> parts, const Matrix& basis, bool with_product);
  // Follows a Project with the product, on the same rows.
  void ProjectAgain(std::span<const Matrix> parts, const Matrix& basis);

  int64_t rows() const { return rows_; }
  // The sum of the squares of X, without its ones, and those of each column of H.
  double* squares() const { return sums_.data() + sums_width() - 1; }
  double* projection_squares() const { return sums_.data(); }
  // X'H, which the caller may overwrite.
  Matrix product() const { return products_.Rows(0, columns()); }

 private:
  int columns() const { return dim_ + (has_ones_ ? 1 : 0); }
  // Of a tile: the sums of H's squares, those of H, and the sum of X's squares.
  int sums_width() const { return 2 * rank_ + 1; }
  bool GoesByCovariance(std::span<const Matrix> parts) const {
    return covariances_ && parts.size() == 1;
  }

  struct Tile;
  void ForEachTile(FunctionRef<void(const Tile&)> visit) const;
  void SumTasks(const Matrix& shares, int64_t rows) const;
  void ProjectTile(std::span<const Matrix> parts, const Matrix& basis, const Tile& tile) const;
  void MultiplyTile(std::span<const Matrix> parts, const Tile& tile) const;
  void FindCovariance(const Matrix& x) const;
  void ProjectCovariance(const Matrix& basis) const;

  Device& device_;
  int dim_;
  bool has_ones_;
  int rank_;
  int64_t rows_ = 0;
  int64_t tile_rows_ = 0;
  int64_t tiles_ = 0;
  int64_t tasks_ = 0;
  // Each task has a tile of H, a share of X'H and, if X is narrow, a share of X'X.
  MatrixBuffer projections_;
  MatrixBuffer products_;
  MatrixBuffer covariances_;
  Buffer<double> sums_;
};

}  // namespace hone::speech
