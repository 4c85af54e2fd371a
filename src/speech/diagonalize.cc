// The symmetric QR algorithm (Golub and Van Loan, 8.3). At the ranks of natural gradient, LAPACK
// spends most of its time in calls and in guards against overflow, which a float's range rules out.

#include "speech/diagonalize.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/round_up.h"

namespace hone::speech {
namespace {

// Rows are padded to whole groups, each of which compiles to one vector operation.
constexpr int kGroup = 4;
// An eigenvalue takes about two.
constexpr int kMostSweeps = 100;

void AddMultiple(const double* __restrict from, double factor, double* __restrict to, int first,
                 int end) {
  for (int64_t group = first / kGroup * kGroup; group < end; group += kGroup) {
    for (int i = 0; i < kGroup; ++i) to[group + i] += factor * from[group + i];
  }
}

void Rotate(double* __restrict upper, double* __restrict lower, double cosine, double sine,
            int end) {
  for (int64_t group = 0; group < end; group += kGroup) {
    for (int i = 0; i < kGroup; ++i) {
      const double above = upper[group + i];
      const double below = lower[group + i];
      upper[group + i] = cosine * above + sine * below;
      lower[group + i] = cosine * below - sine * above;
    }
  }
}

// Keeps the given matrix equal to V' T V, where V is orthogonal, while it makes T diagonal.
class Diagonalizer {
 public:
  Diagonalizer(std::span<const double> symmetric, int size)
      : size_(size),
        stride_(RoundUp(size, kGroup)),
        matrix_(int64_t{size} * stride_),
        vectors_(matrix_.size()),
        diagonal_(size),
        beside_(size) {
    for (int row = 0; row < size; ++row) {
      Vector(row)[row] = 1;
      for (int col = row; col < size; ++col) {
        const double element = symmetric[int64_t{row} * size + col];
        Row(row)[col] = Row(col)[row] = element;
        negligible_ = std::max(negligible_, std::abs(element));
      }
    }
    negligible_ *= std::numeric_limits<double>::epsilon();
  }

  const std::vector<double>& FindValues() {
    std::vector<double> room(size_t{3} * stride_);
    for (int row = 0; row < size_; ++row) {
      diagonal_[row] = Row(row)[row];
      if (row + 1 < size_) beside_[row] = Reflect(row + 1, room);
    }
    for (int last = size_ - 1; last > 0; --last) {
      for (int sweeps = 0; std::abs(beside_[last - 1]) > negligible_; ++sweeps) {
        if (sweeps == kMostSweeps) Fail("found no eigenvalues of a {0} x {0} matrix", size_);
        int first = last - 1;
        while (first > 0 && std::abs(beside_[first - 1]) > negligible_) --first;
        Sweep(first, last);
      }
    }
    return diagonal_;
  }

  double* Vector(int row) { return &vectors_[int64_t{row} * stride_]; }

 private:
  double* Row(int row) { return &matrix_[int64_t{row} * stride_]; }

  // Applies the I - n n' that leaves the row before `first` one element to the right of the
  // diagonal, and returns that element.
  double Reflect(int first, std::span<double> room) {
    std::ranges::fill(room, 0);
    double* normal = room.data();
    double* image = normal + stride_;
    double* overlap = image + stride_;
    const auto dot = [&](const double* a, const double* b) {
      return std::inner_product(a + first, a + size_, b + first, 0.0);
    };
    std::copy(Row(first - 1) + first, Row(first - 1) + size_, normal + first);
    const double length = std::copysign(std::sqrt(dot(normal, normal)), normal[first]);
    if (std::abs(length) <= negligible_) return 0;
    normal[first] += length;
    const double scale = 1 / std::sqrt(length * normal[first]);
    for (int row = first; row < size_; ++row) {
      normal[row] *= scale;
      AddMultiple(Row(row), normal[row], image, first, size_);
      AddMultiple(Vector(row), normal[row], overlap, 0, size_);
    }
    AddMultiple(normal, -dot(normal, image) / 2, image, first, size_);
    for (int row = first; row < size_; ++row) {
      AddMultiple(image, -normal[row], Row(row), first, size_);
      AddMultiple(normal, -image[row], Row(row), first, size_);
      AddMultiple(overlap, -normal[row], Vector(row), 0, size_);
    }
    return -length;
  }

  // One QR step with Wilkinson's shift, which chases a bulge down these rows.
  void Sweep(int first, int last) {
    const double half_gap = (diagonal_[last - 1] - diagonal_[last]) / 2;
    const double square = beside_[last - 1] * beside_[last - 1];
    const double root = std::copysign(std::sqrt(half_gap * half_gap + square), half_gap);
    double kept = diagonal_[first] - diagonal_[last] + square / (half_gap + root);
    double bulge = beside_[first];
    for (int row = first; row < last && bulge != 0; ++row) {
      const double length = std::sqrt(kept * kept + bulge * bulge);
      const double cosine = kept / length;
      const double sine = bulge / length;
      if (row > first) beside_[row - 1] = length;
      const double change =
          sine * (diagonal_[row + 1] - diagonal_[row]) + 2 * cosine * beside_[row];
      diagonal_[row] += sine * change;
      diagonal_[row + 1] -= sine * change;
      kept = beside_[row] = cosine * change - beside_[row];
      bulge = sine * beside_[row + 1];
      beside_[row + 1] *= cosine;
      Rotate(Vector(row), Vector(row + 1), cosine, sine, size_);
    }
  }

  int size_;
  int stride_;
  double negligible_ = 0;
  std::vector<double> matrix_;
  std::vector<double> vectors_;
  // T, once it is tridiagonal.
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

}  // namespace

std::vector<double> Diagonalize(std::span<double> symmetric, int size) {
  Diagonalizer diagonalizer(symmetric, size);
  const std::vector<double>& unsorted = diagonalizer.FindValues();
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int row) { return unsorted[row]; });
  std::vector<double> values(size);
  for (int row = 0; row < size; ++row) {
    values[row] = unsorted[order[row]];
    std::copy_n(diagonalizer.Vector(order[row]), size, &symmetric[int64_t{row} * size]);
  }
  return values;
}

}  // namespace hone::speech
