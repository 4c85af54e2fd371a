#include "speech/preconditioner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/map.h"
#include "optim/saved_state.h"
#include "speech/host_algebra.h"
#include "speech/update_kernels.h"

namespace hone::speech {
namespace {

// These are Kaldi's.
constexpr double kSmallestVariance = 1e-10;
constexpr double kSmallestShareOfLargest = 5e-4;
constexpr double kMostNovelty = 0.9;
constexpr double kWorstCondition = 1e6;
constexpr int kFirstRefreshes = 3;
// Keeps the first basis from holding a row of ones, to which some gradients are orthogonal.
constexpr double kFirstElement = 1.1;

double Total(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

std::vector<double> DownloadDoubles(Device& device, const void* floats, size_t count) {
  std::vector<float> values(count);
  device.Download(values.data(), floats, count * sizeof(float));
  return {values.begin(), values.end()};
}

void UploadDoubles(Device& device, void* floats, std::span<const double> values) {
  const std::vector<float> rounded(values.begin(), values.end());
  device.Upload(floats, rounded.data(), rounded.size() * sizeof(float));
}

}  // namespace

Preconditioner::Preconditioner(Device& device, const PreconditionerSettings& settings, float* scale)
    : device_(device),
      settings_(settings),
      scale_(scale),
      basis_(device, columns(), rank()),
      spectrum_(device, rank() + 1),
      factors_(device, size_t{2} * rank()),
      projector_(device, settings.dim, settings.has_ones, rank()),
      square_(device, size_t{1} * rank() * rank()) {}

double Preconditioner::Novelty() const {
  return std::min(kMostNovelty, 1 - std::exp(-projector_.rows() / settings_.history));
}

void Preconditioner::Reset() {
  std::vector<double> basis(basis_.rows * rank());
  for (int row = 0; row < columns(); ++row) {
    const int col = row % rank();
    const int ones = (columns() - 1 - col) / rank();
    basis[int64_t{row} * rank() + col] =
        (row == col ? kFirstElement : 1) / std::sqrt(kFirstElement * kFirstElement + ones);
  }
  UploadDoubles(device_, basis_.data, basis);
  host_spectrum_.assign(rank() + 1, kSmallestVariance);
  UploadSpectrum();
}

void Preconditioner::MeasureFirst(std::span<const Matrix> parts) {
  Reset();
  Measure(parts, true);
  const int rounds = projector_.rows() > rank() ? kFirstRefreshes : 1;
  for (int round = 0; round < rounds && Fetch(); ++round) {
    Solve();
    Install();
    projector_.ProjectAgain(parts, basis_);
    FindScale();
    BeginRefresh();
  }
}

void Preconditioner::Measure(std::span<const Matrix> parts, bool refresh) {
  projector_.Project(parts, basis_, refresh);
  FindScale();
  if (refresh) BeginRefresh();
}

void Preconditioner::FindScale() {
  ForEach(device_, 1,
          FindScaleOp{projector_.projection_squares(), projector_.squares(), ones(), damping(),
                      rank(), scale_});
}

void Preconditioner::BeginRefresh() {
  const Matrix blend = projector_.product();
  Map(device_, {columns(), rank()},
      BlendBasisOp{blend, basis_, variances(), static_cast<float>(Novelty() / projector_.rows()),
                   static_cast<float>(1 - Novelty())});
  const ExactProducts exact(device_);
  device_.Multiply(Transposed(blend), blend, Matrix::Of(square_.data(), rank(), rank()),
                   Write::kAssign);
}

void Preconditioner::ApplyToRows(const Matrix& matrix, const Matrix& of_ones, float* scratch) {
  const ExactProducts exact(device_);
  const Matrix basis = basis_.Rows(0, settings_.dim);
  const Matrix last = basis_.Rows(settings_.dim, 1);
  const Matrix coordinates = Matrix::Of(scratch, matrix.rows, rank());
  device_.Multiply(matrix, basis, coordinates, Write::kAssign);
  if (of_ones) device_.Multiply(Transposed(of_ones), last, coordinates, Write::kAdd);
  Map(device_, {matrix.rows, rank()}, DampOp{coordinates, damping()});
  device_.Multiply(coordinates, Transposed(basis), matrix, Write::kAdd);
  if (of_ones) device_.Multiply(last, Transposed(coordinates), of_ones, Write::kAdd);
}

void Preconditioner::ApplyToColumns(const Matrix& matrix, float* scratch) {
  const ExactProducts exact(device_);
  const Matrix coordinates = Matrix::Of(scratch, matrix.cols, rank());
  device_.Multiply(Transposed(matrix), basis_, coordinates, Write::kAssign);
  Map(device_, {matrix.cols, rank()}, DampOp{coordinates, damping()});
  device_.Multiply(basis_, Transposed(coordinates), matrix, Write::kAdd);
}

bool Preconditioner::Fetch() {
  host_square_ = DownloadDoubles(device_, square_.data(), square_.size());
  host_spectrum_ = spectrum_.Download();
  device_.Download(&host_squares_, projector_.squares(), sizeof host_squares_);
  return std::isfinite(host_squares_ + Total(host_square_));
}

// The eigenvalues of K'K are the squared variances along the new basis, and the new rho is what
// that leaves of the whole variance.
void Preconditioner::Solve() {
  const std::span<double> excess = std::span(host_spectrum_).first(rank());
  double& rho = host_spectrum_.back();
  const double kept = 1 - Novelty();
  const double whole = Novelty() / projector_.rows() * (host_squares_ + ones()) +
                       kept * (columns() * rho + Total(excess));
  const double least = kept * rho * kept * rho;

  std::vector<double> vectors = host_square_;
  std::vector<double> along = Diagonalize(vectors, rank());
  lost_orthogonality_ = along.back() < std::max(least, along.front() / kWorstCondition);
  for (int col = 0; col < rank(); ++col) {
    along[col] = std::sqrt(std::max(along[col], least));
    for (int row = 0; row < rank(); ++row) {
      host_square_[row * rank() + col] = vectors[col * rank() + row] / along[col];
    }
  }
  const double rest = (whole - Total(along)) / (columns() - rank());
  const double floor = std::max(kSmallestVariance, kSmallestShareOfLargest * along.front());
  for (int col = 0; col < rank(); ++col) excess[col] = std::max(along[col] - rest, floor);
  rho = std::max(rest, floor);
}

void Preconditioner::Install() {
  UploadSpectrum();
  MixIntoBasis(host_square_);
  if (lost_orthogonality_) Reorthonormalize();
}

void Preconditioner::UploadSpectrum() {
  const std::span<const double> excess = std::span(host_spectrum_).first(rank());
  const double rho = host_spectrum_.back();
  const double smoothed = rho * (1 + settings_.alpha) + settings_.alpha * Total(excess) / columns();
  std::vector<double> factors(factors_.size());
  for (int col = 0; col < rank(); ++col) {
    factors[col] = excess[col] / (excess[col] + smoothed);
    factors[rank() + col] = excess[col] + rho;
  }
  spectrum_.Upload(host_spectrum_);
  UploadDoubles(device_, factors_.data(), factors);
}

void Preconditioner::MixIntoBasis(std::span<const double> mixture) {
  const ExactProducts exact(device_);
  UploadDoubles(device_, square_.data(), mixture);
  device_.Multiply(projector_.product(), Matrix::Of(square_.data(), rank(), rank()), basis_,
                   Write::kAssign);
}

// The basis itself travels to the host only if its Gram matrix is of no use.
void Preconditioner::Reorthonormalize() {
  const ExactProducts exact(device_);
  const size_t size = basis_.rows * rank();
  device_.Multiply(Transposed(basis_), basis_, Matrix::Of(square_.data(), rank(), rank()),
                   Write::kAssign);
  std::vector<double> gram = DownloadDoubles(device_, square_.data(), square_.size());
  if (ToGramSchmidt(gram, rank())) {
    device_.Copy(projector_.product().data, basis_.data, size * sizeof(float));
    return MixIntoBasis(gram);
  }
  std::vector<double> basis = DownloadDoubles(device_, basis_.data, size);
  OrthonormalizeColumns(basis, columns(), rank());
  UploadDoubles(device_, basis_.data, basis);
}

void Preconditioner::List(const std::string& prefix, SavedState& state) {
  state.Add(prefix + ".basis", device_, basis_.FloatRow(0), basis_.rows * rank());
  state.Add(prefix + ".spectrum", device_, spectrum_);
  state.Add(prefix + ".factors", device_, factors_);
}

}  // namespace hone::speech
