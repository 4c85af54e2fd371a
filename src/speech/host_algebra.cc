#include "speech/host_algebra.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "compute/cpu/open_blas.h"

// OpenBLAS has these, but no header for them. They are column-major, so they see each matrix
// transposed, and take the lengths of their strings last.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void dsyevd_(const char* job, const char* triangle, const int* size, double* matrix,
             const int* stride, double* values, double* work, const int* work_size, int* integers,
             const int* integers_size, int* status, size_t, size_t);
void dpotrf_(const char* triangle, const int* size, double* matrix, const int* stride, int* status,
             size_t);
void dtrtri_(const char* triangle, const char* diagonal, const int* size, double* matrix,
             const int* stride, int* status, size_t, size_t);
void dgelqf_(const int* rows, const int* cols, double* matrix, const int* stride, double* scales,
             double* work, const int* work_size, int* status);
void dorglq_(const int* rows, const int* cols, const int* reflections, double* matrix,
             const int* stride, const double* scales, double* work, const int* work_size,
             int* status);
}
// NOLINTEND(readability-identifier-naming)

namespace hone::speech {
namespace {

HONE_IMPORT(cpu::OpenBlas, dgelqf_);
HONE_IMPORT(cpu::OpenBlas, dorglq_);
HONE_IMPORT(cpu::OpenBlas, dpotrf_);
HONE_IMPORT(cpu::OpenBlas, dsyevd_);
HONE_IMPORT(cpu::OpenBlas, dtrtri_);

// Rounding in B'B grows by the square of this.
constexpr double kMostMagnification = 30;
constexpr int kLapackBlock = 64;

}  // namespace

std::vector<double> Diagonalize(std::span<double> symmetric, int size) {
  const int work_size = 1 + 6 * size + 2 * size * size;
  const int integers_size = 3 + 5 * size;
  std::vector<double> work(work_size);
  std::vector<int> integers(integers_size);
  std::vector<double> values(size);
  // LAPACK's order is ascending.
  for (double& element : symmetric) element = -element;
  int status = 0;
  const std::unique_lock lock = cpu::LockBlas();
  dsyevd_("V", "L", &size, symmetric.data(), &size, values.data(), work.data(), &work_size,
          integers.data(), &integers_size, &status, 1, 1);
  if (status != 0) Fail("LAPACK finds no eigenvalues of a {0} x {0} matrix", size);
  for (double& value : values) value = -value;
  return values;
}

bool ToGramSchmidt(std::span<double> gram, int size) {
  std::vector<double> lengths(size);
  for (int row = 0; row < size; ++row) {
    lengths[row] = std::sqrt(gram[row * size + row]);
    std::fill_n(&gram[row * size], row, 0);
  }
  int status = 0;
  const std::unique_lock lock = cpu::LockBlas();
  dpotrf_("L", &size, gram.data(), &size, &status, 1);
  if (status == 0) dtrtri_("L", "N", &size, gram.data(), &size, &status, 1, 1);
  for (size_t i = 0; i < gram.size(); ++i) {
    if (!(std::abs(gram[i]) * lengths[i / size] < kMostMagnification)) return false;
  }
  return status == 0;
}

void OrthonormalizeColumns(std::span<double> matrix, int rows, int cols) {
  const int work_size = cols * kLapackBlock;
  std::vector<double> work(work_size);
  std::vector<double> scales(cols);
  int status = 0;
  const std::unique_lock lock = cpu::LockBlas();
  dgelqf_(&cols, &rows, matrix.data(), &cols, scales.data(), work.data(), &work_size, &status);
  dorglq_(&cols, &rows, &cols, matrix.data(), &cols, scales.data(), work.data(), &work_size,
          &status);
}

}  // namespace hone::speech
