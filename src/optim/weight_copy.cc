#include "optim/weight_copy.h"

#include "compute/map.h"

namespace hone {

void MakeCopy(Device& device, const WeightCopy& copy) {
  Map(device, {copy.weights.rows, copy.weights.cols}, copy);
}

void CountStale(Device& device, const WeightCopy& copy, double* count) {
  Map(device, {copy.weights.rows, copy.weights.cols}, CountStaleOp{copy}, count);
}

}  // namespace hone
