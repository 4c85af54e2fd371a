#include "policy/partition.h"

#include <algorithm>

#include "base/round_up.h"
#include "base/threads.h"
#include "compute/cpu/tasks.h"

namespace hone::policy {
namespace {

// Enough rows for a product to repay reading the kernel.
constexpr int kCpuPartPositions = 32;

}  // namespace

Partition::Partition(const Device& device, int capacity)
    : capacity_(capacity),
      threads_(device.is_gpu() ? 1 : ThreadCount()),
      largest_part_(device.is_gpu() ? capacity
                                    : std::min(kCpuPartPositions, DivideUp(capacity, threads_))) {}

int Partition::Shards(int positions) const { return std::min(threads_, positions); }

int Partition::Parts(int positions) const {
  return Shards(positions) * DivideUp(positions, threads_ * largest_part_);
}

void Partition::ForEach(int positions, FunctionRef<void(const Part&)> work) const {
  const int parts = Parts(positions);
  const auto start = [&](int64_t part) { return static_cast<int>(part * positions / parts); };
  cpu::RunTasks(Shards(positions), [&](int shard) {
    const int own = parts / Shards(positions);
    for (int index = shard * own; index < (shard + 1) * own; ++index) {
      work({index, shard, index == shard * own, start(index), start(index + 1) - start(index)});
    }
  });
}

SquareBuffer::SquareBuffer(Device& device, const Partition& partition, int cols, Life life)
    : shard_positions_(life == Life::kScratch ? partition.largest_part() : 0) {
  const int64_t positions = life == Life::kScratch
                                ? partition.Shards(partition.capacity()) * shard_positions_
                                : partition.capacity();
  rows_ = MatrixBuffer(device, positions * games::kSquares, cols, device.operand_type());
}

Matrix SquareBuffer::Of(const Part& part) const {
  Part place = part;
  if (shard_positions_ > 0) place.first = part.shard * shard_positions_;
  return place.Of(rows_);
}

}  // namespace hone::policy
