#include "compute/matrix_ops.h"

#include "compute/map.h"
#include "compute/matrix_kernels.h"

namespace hone {

void Fill(Device& device, const Matrix& matrix, float value) {
  Map(device, {matrix.rows, matrix.cols}, FillOp{matrix, value});
}

void AddShared(Device& device, const Matrix& in, const Matrix& shared, const Matrix& out) {
  Map(device, {in.rows, in.cols}, AddSharedOp{in, shared, out});
}

void SumShared(Device& device, const Matrix& in, const Matrix& total) {
  Map(device, {total.rows, total.cols}, SumSharedOp{in, total});
}

void AddScaled(Device& device, const Matrix& in, float factor, const Matrix& total) {
  Map(device, {in.rows, in.cols, in.aligned() && total.aligned()}, AddScaledOp{in, factor, total});
}

void ColumnSums(Device& device, const Matrix& in, double* sums) {
  SumColumns(device, {in.rows, in.cols, in.aligned()}, ColumnSumsOp{in}, sums);
}

void ClampSum(Device& device, const Matrix& own, const Matrix& shared, float limit) {
  Map(device, {own.rows, own.cols}, ClampSumOp{own, shared, limit});
}

}  // namespace hone
