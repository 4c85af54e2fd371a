#include "speech/projector.h"

#include <algorithm>

#include "base/round_up.h"
#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "speech/update_kernels.h"

namespace hone::speech {
namespace {

// A CPU makes all its passes over this many rows while they are in its cache.
constexpr int64_t kCpuTileRows = 256;
constexpr int64_t kMostTasks = 16;
// The upper triangle of X'X is made in bands of this height, in (dim + kBand) / 2 multiplications
// for each element of X. H and X'H take 2 * rank.
constexpr int kBand = 32;

}  // namespace

struct Projector::Tile {
  int64_t index;
  int64_t task;
  int64_t first_row;
  int64_t rows;
  // How it goes into its task's share of a sum.
  Write write;
};

Projector::Projector(Device& device, int dim, bool has_ones, int rank)
    : device_(device), dim_(dim), has_ones_(has_ones), rank_(rank) {}

bool Projector::Reserve(int64_t rows) {
  rows_ = rows;
  tile_rows_ = device_.is_gpu() ? rows : kCpuTileRows;
  tiles_ = DivideUp(rows, tile_rows_);
  tasks_ = std::min(tiles_, kMostTasks);
  const size_t sums = tiles_ * sums_width();
  if (tasks_ * tile_rows_ <= projections_.rows && sums <= sums_.size()) return false;
  projections_ = MatrixBuffer(device_, tasks_ * tile_rows_, rank_);
  products_ = MatrixBuffer(device_, tasks_ * columns(), rank_);
  if (!has_ones_ && dim_ + kBand < 3 * rank_) {
    covariances_ = MatrixBuffer(device_, tasks_ * dim_, dim_);
  }
  sums_ = Buffer<double>(device_, sums);
  return true;
}

void Projector::ForEachTile(FunctionRef<void(const Tile&)> visit) const {
  const auto run_task = [&](int64_t task) {
    const int64_t first = tiles_ * task / tasks_;
    for (int64_t tile = first; tile < tiles_ * (task + 1) / tasks_; ++tile) {
      const int64_t row = tile * tile_rows_;
      visit({tile, task, row, std::min(tile_rows_, rows_ - row),
             tile == first ? Write::kAssign : Write::kAdd});
    }
  };
  if (tasks_ == 1) return run_task(0);
  cpu::RunTasks(tasks_, run_task);
}

// Adds all shares to the first.
void Projector::SumTasks(const Matrix& shares, int64_t rows) const {
  if (tasks_ > 1) SumShared(device_, shares.Rows(rows, (tasks_ - 1) * rows), shares.Rows(0, rows));
}

void Projector::ProjectTile(std::span<const Matrix> parts, const Matrix& basis,
                            const Tile& tile) const {
  const Matrix projection = projections_.Rows(tile.task * tile_rows_, tile.rows);
  const int64_t own = tile.index * sums_width();
  int col = 0;
  for (const Matrix& whole : parts) {
    const Matrix part = whole.Rows(tile.first_row, tile.rows);
    Map(device_, {part.rows, part.cols, part.aligned()}, SquaresOp{part}, squares() + own);
    device_.Multiply(part, basis.Rows(col, part.cols), projection,
                     col == 0 ? Write::kAssign : Write::kAdd);
    col += part.cols;
  }
  const float* of_ones = has_ones_ ? basis.FloatRow(dim_) : nullptr;
  SumColumns(device_, {tile.rows, rank_}, ProjectionSumsOp{projection, of_ones},
             projection_squares() + own);
}

void Projector::MultiplyTile(std::span<const Matrix> parts, const Tile& tile) const {
  const Matrix projection = projections_.Rows(tile.task * tile_rows_, tile.rows);
  int64_t row = tile.task * columns();
  for (const Matrix& whole : parts) {
    device_.Multiply(Transposed(whole.Rows(tile.first_row, tile.rows)), projection,
                     products_.Rows(row, whole.cols), tile.write);
    row += whole.cols;
  }
}

void Projector::Project(std::span<const Matrix> parts, const Matrix& basis, bool with_product) {
  if (with_product && GoesByCovariance(parts)) {
    FindCovariance(parts.front());
    return ProjectCovariance(basis);
  }
  sums_.Zero();
  ForEachTile([&](const Tile& tile) {
    ProjectTile(parts, basis, tile);
    if (with_product) MultiplyTile(parts, tile);
  });
  if (tiles_ > 1) ForEach(device_, sums_width(), AddTilesOp{sums_.data(), tiles_, sums_width()});
  if (!with_product) return;
  SumTasks(products_, columns());
  if (has_ones_) ForEach(device_, rank_, OnesRowOp{sums_.data() + rank_, products_.FloatRow(dim_)});
}

void Projector::ProjectAgain(std::span<const Matrix> parts, const Matrix& basis) {
  if (GoesByCovariance(parts)) return ProjectCovariance(basis);
  Project(parts, basis, true);
}

void Projector::FindCovariance(const Matrix& x) const {
  ForEachTile([&](const Tile& tile) {
    const Matrix rows = x.Rows(tile.first_row, tile.rows);
    for (int first = 0; first < dim_; first += kBand) {
      const int height = std::min(kBand, dim_ - first);
      const Matrix band = covariances_.Rows(tile.task * dim_ + first, height);
      device_.Multiply(Transposed(rows.Cols(first, height)), rows.Cols(first, dim_ - first),
                       band.Cols(first, dim_ - first), tile.write);
    }
  });
  SumTasks(covariances_, dim_);
  device_.Zero(squares(), sizeof(double));
  ForEach(device_, dim_, MirrorOp{covariances_}, squares());
}

void Projector::ProjectCovariance(const Matrix& basis) const {
  const ExactProducts exact(device_);
  device_.Multiply(covariances_.Rows(0, dim_), basis, product(), Write::kAssign);
  SumColumns(device_, {dim_, rank_}, ColumnDotsOp{product(), basis}, projection_squares());
}

}  // namespace hone::speech
