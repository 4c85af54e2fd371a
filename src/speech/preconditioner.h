#pragma once

#include <span>
#include <string>
#include <vector>

#include "compute/buffer.h"

namespace hone {
struct SavedState;
}

namespace hone::speech {

struct PreconditionerSettings {
  int dim;
  // Whether X has one more column, of ones.
  bool has_ones;
  int rank;
  double alpha;
  double history;
};

// One side of the natural gradient. It models the covariance of the rows of a matrix X as
// B diag(d) B' + rho I, where the basis B has orthonormal columns. Multiplying by a smoothed
// inverse of that takes away a share e of what lies along each column: X' = X - X B diag(e) B'.
//
// X' is never made. The same is done to the gradient, which is much smaller, and the norm of X'
// follows from the projection H = X B. A refresh is one step of subspace iteration: K, a blend of
// X'H with the old estimate times B, is rotated and scaled into the next basis.
class Preconditioner {
 public:
  // The rank must be below the number of columns. The ratio |X| / |X'| goes to *scale, which is in
  // device memory.
  Preconditioner(Device& device, const PreconditionerSettings& settings, float* scale);

  // Says how many rows X has next. True if that moved a buffer.
  bool Reserve(int64_t rows);
  // Makes a first estimate from X, given as parts side by side. It waits for the device.
  void Initialize(std::span<const Matrix> parts);

  // These three only queue work. Measure finds the scale, and may begin a refresh.
  void Measure(std::span<const Matrix> parts, bool refresh);
  // Does to each row what is done to the rows of X. `of_ones` holds their last column, as a row.
  // `scratch` has room for `rank` numbers a row.
  void ApplyToRows(const Matrix& matrix, const Matrix& of_ones, float* scratch);
  void ApplyToColumns(const Matrix& matrix, float* scratch);

  // A refresh ends with these three, of which Solve needs no device and may run on any thread.
  // If Fetch returns false, X was not finite, and the estimate stays as it is.
  bool Fetch();
  void Solve();
  void Install();

  int rank() const { return settings_.rank; }
  void List(const std::string& prefix, SavedState& state);

 private:
  int columns() const { return settings_.dim + (settings_.has_ones ? 1 : 0); }
  // Of a tile: the sums of H's squares, those of H, and the sum of X's squares.
  int sums_width() const { return 2 * rank() + 1; }
  double* squares() const { return sums_.data() + sums_width() - 1; }
  const float* damping() const { return factors_.data(); }
  const float* variances() const { return factors_.data() + rank(); }
  // The weight of the new rows in a refresh.
  double Novelty() const;

  void MeasureTile(std::span<const Matrix> parts, int64_t tile, int64_t task, bool refresh);
  void BeginRefresh(int64_t tasks);
  void Reset();
  void UploadSpectrum();
  void Reorthonormalize();
  // Sets the basis to K times this square matrix.
  void MixIntoBasis(std::span<const double> mixture);

  Device& device_;
  PreconditionerSettings settings_;
  float* scale_;

  // The estimate: B; d, then rho; and, derived from those, e, then d + rho.
  MatrixBuffer basis_;
  Buffer<double> spectrum_;
  Buffer<float> factors_;

  int64_t rows_ = 0;
  int64_t tile_rows_ = 0;
  // Each task has a tile of H and a share of X'H. The first share becomes K.
  MatrixBuffer projections_;
  MatrixBuffer products_;
  Buffer<double> sums_;
  // K'K, or another matrix of that size on its way to or from the host.
  Buffer<float> square_;

  // From Fetch to Install.
  std::vector<double> host_square_;
  std::vector<double> host_spectrum_;
  double host_squares_ = 0;
  bool lost_orthogonality_ = false;
};

}  // namespace hone::speech
