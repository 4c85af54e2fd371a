#include "nnue/grid.h"

#include "compute/map.h"

namespace hone::nnue {

void AddAndRound(Device& device, const Matrix& in, const Matrix& shared, Grid grid,
                 const Matrix& out) {
  Map(device, {in.rows, in.cols}, AddAndRoundOp{in, shared, grid, out});
}

}  // namespace hone::nnue
