#include "speech/preconditioner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "optim/saved_state.h"
#include "speech/host_algebra.h"
#include "speech/update_kernels.h"

namespace hone::speech {
namespace {

// A CPU makes all its passes over this many rows while they are in its cache.
constexpr int64_t kCpuTileRows = 256;
constexpr int64_t kMostCpuTasks = 16;

// These are Kaldi's.
constexpr double kSmallestVariance = 1e-10;
constexpr double kSmallestShareOfLargest = 5e-4;
constexpr double kMostNovelty = 0.9;
constexpr double kWorstCondition = 1e6;
constexpr int kFirstRefreshes = 3;
// Keeps the first basis from holding a row of ones, to which some gradients are orthogonal.
constexpr double kFirstElement = 1.1;

int64_t TilesFor(int64_t rows, int64_t tile_rows) { return (rows + tile_rows - 1) / tile_rows; }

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
      square_(device, size_t{1} * rank() * rank()) {}

bool Preconditioner::Reserve(int64_t rows) {
  rows_ = rows;
  tile_rows_ = device_.is_gpu() ? rows : kCpuTileRows;
  const int64_t tiles = TilesFor(rows, tile_rows_);
  const int64_t tasks = std::min(tiles, kMostCpuTasks);
  if (tasks * tile_rows_ <= projections_.rows &&
      std::cmp_less_equal(tiles * sums_width(), sums_.size())) {
    return false;
  }
  projections_ = MatrixBuffer(device_, tasks * tile_rows_, rank());
  products_ = MatrixBuffer(device_, tasks * columns(), rank());
  sums_ = Buffer<double>(device_, tiles * sums_width());
  return true;
}

double Preconditioner::Novelty() const {
  return std::min(kMostNovelty, 1 - std::exp(-rows_ / settings_.history));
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

void Preconditioner::Initialize(std::span<const Matrix> parts) {
  Reset();
  for (int round = 0; round < (rows_ > rank() ? kFirstRefreshes : 1); ++round) {
    Measure(parts, true);
    if (!Fetch()) return;
    Solve();
    Install();
  }
}

void Preconditioner::MeasureTile(std::span<const Matrix> parts, int64_t tile, int64_t task,
                                 bool refresh) {
  const int64_t first = tile * tile_rows_;
  const int64_t rows = std::min(tile_rows_, rows_ - first);
  const Matrix projection = projections_.Rows(task * tile_rows_, rows);
  double* sums = sums_.data() + tile * sums_width();
  int col = 0;
  for (const Matrix& whole : parts) {
    const Matrix part = whole.Rows(first, rows);
    Map(device_, {rows, part.cols, part.aligned()}, SquaresOp{part}, sums + sums_width() - 1);
    device_.Multiply(part, basis_.Rows(col, part.cols), projection,
                     col == 0 ? Write::kAssign : Write::kAdd);
    col += part.cols;
  }
  const float* of_ones = settings_.has_ones ? basis_.FloatRow(settings_.dim) : nullptr;
  SumColumns(device_, {rows, rank()}, ProjectionSumsOp{projection, of_ones}, sums);
  if (!refresh) return;
  int64_t product_row = task * columns();
  for (const Matrix& whole : parts) {
    device_.Multiply(Transposed(whole.Rows(first, rows)), projection,
                     products_.Rows(product_row, whole.cols), Write::kAdd);
    product_row += whole.cols;
  }
}

void Preconditioner::Measure(std::span<const Matrix> parts, bool refresh) {
  const int64_t tiles = TilesFor(rows_, tile_rows_);
  const int64_t tasks = std::min(tiles, kMostCpuTasks);
  sums_.Zero();
  const auto run_task = [&](int64_t task) {
    if (refresh) {
      device_.Zero(products_.FloatRow(task * columns()), sizeof(float) * columns() * rank());
    }
    for (int64_t tile = tiles * task / tasks; tile < tiles * (task + 1) / tasks; ++tile) {
      MeasureTile(parts, tile, task, refresh);
    }
  };
  if (tasks == 1) {
    run_task(0);
  } else {
    cpu::RunTasks(tasks, run_task);
    ForEach(device_, sums_width(), AddTilesOp{sums_.data(), tiles, sums_width()});
  }
  const double ones = settings_.has_ones ? rows_ : 0;
  ForEach(device_, 1, FindScaleOp{sums_.data(), squares(), ones, damping(), rank(), scale_});
  if (refresh) BeginRefresh(tasks);
}

void Preconditioner::BeginRefresh(int64_t tasks) {
  const Matrix blend = products_.Rows(0, columns());
  if (tasks > 1) SumShared(device_, products_.Rows(columns(), (tasks - 1) * columns()), blend);
  if (settings_.has_ones) {
    ForEach(device_, rank(), OnesRowOp{sums_.data() + rank(), blend.FloatRow(settings_.dim)});
  }
  Map(device_, {columns(), rank()},
      BlendBasisOp{blend, basis_, variances(), static_cast<float>(Novelty() / rows_),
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
  device_.Download(&host_squares_, squares(), sizeof host_squares_);
  return std::isfinite(host_squares_ + Total(host_square_));
}

// The eigenvalues of K'K are the squared variances along the new basis, and the new rho is what
// that leaves of the whole variance.
void Preconditioner::Solve() {
  const std::span<double> excess = std::span(host_spectrum_).first(rank());
  double& rho = host_spectrum_.back();
  const double kept = 1 - Novelty();
  const double whole = Novelty() / rows_ * host_squares_ + kept * (columns() * rho + Total(excess));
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
  device_.Multiply(products_.Rows(0, columns()), Matrix::Of(square_.data(), rank(), rank()), basis_,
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
    device_.Copy(products_.data, basis_.data, size * sizeof(float));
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
