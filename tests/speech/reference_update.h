#pragma once

// The natural gradient and the orthonormal constraint in double precision, straight from their
// formulas.

#include <functional>
#include <vector>

namespace hone::testing {

struct Dense {
  Dense() = default;
  Dense(int row_count, int col_count, const std::function<double(int, int)>& element);

  double& operator()(int row, int col) { return values[row * cols + col]; }
  double operator()(int row, int col) const { return values[row * cols + col]; }
  Dense operator*(const Dense& right) const;
  Dense Transposed() const;
  double Squares() const;

  int rows = 0;
  int cols = 0;
  std::vector<double> values;
};

// It rewrites the rows themselves.
class ReferencePreconditioner {
 public:
  ReferencePreconditioner(int dim, int rank, double alpha, double history, int period);

  Dense Apply(const Dense& x);

 private:
  void Refresh(const Dense& x);

  int dim_;
  int rank_;
  double alpha_;
  double history_;
  int period_;
  int calls_ = 0;
  double rho_ = 1e-10;
  Dense v_;
  std::vector<double> d_;
};

Dense ConstraintStep(const Dense& m, double scale);

}  // namespace hone::testing
