#pragma once

#include <span>
#include <string>
#include <vector>

#include "speech/projector.h"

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
  bool Reserve(int64_t rows) { return projector_.Reserve(rows); }
  // Makes a first estimate from X, given as parts side by side, and then measures X with a refresh.
  // It waits for the device.
  void MeasureFirst(std::span<const Matrix> parts);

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
  double ones() const { return settings_.has_ones ? projector_.rows() : 0; }
  const float* damping() const { return factors_.data(); }
  const float* variances() const { return factors_.data() + rank(); }
  // The weight of the new rows in a refresh.
  double Novelty() const;

  void FindScale();
  void BeginRefresh();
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

  // Its product becomes K.
  Projector projector_;
  // K'K, or another matrix of that size on its way to or from the host.
  Buffer<float> square_;

  // From Fetch to Install.
  std::vector<double> host_square_;
  std::vector<double> host_spectrum_;
  double host_squares_ = 0;
  bool lost_orthogonality_ = false;
};

}  // namespace hone::speech
