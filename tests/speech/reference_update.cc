#include "reference_update.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace hone::testing {
namespace {

double Total(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double Dot(const Dense& m, int a, int b) {
  double sum = 0;
  for (int col = 0; col < m.cols; ++col) sum += m(a, col) * m(b, col);
  return sum;
}

// Jacobi's rotations turn K into U'K, whose rows are orthogonal and as long as the roots of the
// eigenvalues of K K'.
void RotateRowsApart(Dense& k) {
  for (bool rotated = true; std::exchange(rotated, false);) {
    for (int a = 0; a < k.rows; ++a) {
      for (int b = 0; b < a; ++b) {
        const double aa = Dot(k, a, a);
        const double bb = Dot(k, b, b);
        const double ab = Dot(k, a, b);
        if (std::abs(ab) <= 1e-12 * std::sqrt(aa * bb)) continue;
        rotated = true;
        const double angle = std::atan(2 * ab / (aa - bb)) / 2;
        const double cos = std::cos(angle);
        const double sin = std::sin(angle);
        for (int col = 0; col < k.cols; ++col) {
          const double first = k(a, col);
          k(a, col) = cos * first + sin * k(b, col);
          k(b, col) = cos * k(b, col) - sin * first;
        }
      }
    }
  }
}

Dense UnitRows(const Dense& m) {
  std::vector<double> lengths(m.rows);
  for (int row = 0; row < m.rows; ++row) lengths[row] = std::sqrt(Dot(m, row, row));
  return {m.rows, m.cols, [&](int row, int col) { return m(row, col) / lengths[row]; }};
}

}  // namespace

Dense::Dense(int row_count, int col_count, const std::function<double(int, int)>& element)
    : rows(row_count), cols(col_count) {
  for (int i = 0; i < rows * cols; ++i) values.push_back(element(i / cols, i % cols));
}

Dense Dense::operator*(const Dense& right) const {
  return {rows, right.cols, [&](int row, int col) {
            double sum = 0;
            for (int i = 0; i < cols; ++i) sum += (*this)(row, i) * right(i, col);
            return sum;
          }};
}

Dense Dense::Transposed() const {
  return {cols, rows, [&](int down, int across) { return (*this)(across, down); }};
}

double Dense::Squares() const {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

ReferencePreconditioner::ReferencePreconditioner(int dim, int rank, double alpha, double history,
                                                 int period)
    : dim_(dim),
      rank_(std::min(rank, dim - 1)),
      alpha_(alpha),
      history_(history),
      period_(period),
      v_(UnitRows({rank_, dim,
                   [&](int row, int col) {
                     return col == row ? 1.1 : col % rank_ == row ? 1 : 0;
                   }})),
      d_(rank_, rho_) {}

Dense ReferencePreconditioner::Apply(const Dense& x) {
  if (dim_ == 1) return x;
  for (int round = 0; calls_ == 0 && round < (x.rows <= rank_ ? 1 : 3); ++round) Refresh(x);
  const double b = rho_ * (1 + alpha_) + alpha_ * Total(d_) / dim_;
  const Dense weighted(rank_, dim_,
                       [&](int i, int col) { return d_[i] / (d_[i] + b) * v_(i, col); });
  const Dense removed = x * v_.Transposed() * weighted;
  Dense result(x.rows, dim_, [&](int row, int col) { return x(row, col) - removed(row, col); });
  const double scale = x.Squares() == 0 ? 1 : std::sqrt(x.Squares() / result.Squares());
  for (double& value : result.values) value *= scale;
  if (calls_ <= 10 || (calls_ - 10) % period_ == 0) Refresh(x);
  ++calls_;
  return result;
}

void ReferencePreconditioner::Refresh(const Dense& x) {
  const double eta = std::min(0.9, 1 - std::exp(-x.rows / history_));
  const Dense j = v_ * x.Transposed() * x;
  Dense k(rank_, dim_, [&](int i, int col) {
    return eta / x.rows * j(i, col) + (1 - eta) * (d_[i] + rho_) * v_(i, col);
  });
  RotateRowsApart(k);
  v_ = UnitRows(k);
  std::vector<double> q(rank_);
  for (int i = 0; i < rank_; ++i) q[i] = std::max(std::sqrt(Dot(k, i, i)), (1 - eta) * rho_);
  const double rho =
      (eta / x.rows * x.Squares() + (1 - eta) * (dim_ * rho_ + Total(d_)) - Total(q)) /
      (dim_ - rank_);
  const double floor = std::max(1e-10, 5e-4 * std::ranges::max(q));
  for (int i = 0; i < rank_; ++i) d_[i] = std::max(q[i] - rho, floor);
  rho_ = std::max(rho, floor);
}

Dense ConstraintStep(const Dense& m, double scale) {
  if (m.rows > m.cols) return ConstraintStep(m.Transposed(), scale).Transposed();
  Dense p = m * m.Transposed();
  double speed = 0.125;
  if (scale < 0) {
    const double trace = m.Squares();
    if (trace < 1e-15) return m;
    scale = std::sqrt(p.Squares() / trace);
    const double ratio = p.Squares() * p.rows / (trace * trace);
    if (ratio > 1.02) speed /= 2;
    if (ratio > 1.1) speed /= 2;
  }
  for (int i = 0; i < p.rows; ++i) p(i, i) -= scale * scale;
  const Dense slope = p * m;
  return {m.rows, m.cols, [&](int row, int col) {
            return m(row, col) - 4 * speed / (scale * scale) * slope(row, col);
          }};
}

}  // namespace hone::testing
