#pragma once

// A GPU takes a batch whole. A CPU deals it to shards, one for each thread, and a shard works on a
// part at a time, so that what one operation writes is still in cache for the next.

#include "compute/buffer.h"
#include "games/sample.h"

namespace hone::policy {

struct Part {
  int index;
  int shard;
  bool opens_shard;
  // Its positions.
  int first;
  int count;

  static Part Whole(int positions) { return {0, 0, true, 0, positions}; }

  // Of a matrix with a row for each square of the batch.
  Matrix Of(const Matrix& batch) const {
    return batch.Rows(int64_t{first} * games::kSquares, int64_t{count} * games::kSquares);
  }
};

class Partition {
 public:
  Partition(const Device& device, int capacity);

  int capacity() const { return capacity_; }
  int Shards(int positions) const;
  int Parts(int positions) const;
  int largest_part() const { return largest_part_; }

  void ForEach(int positions, FunctionRef<void(const Part&)> work) const;

 private:
  int capacity_;
  int threads_;
  int largest_part_;
};

// Rows of squares, in the device's operand type.
class SquareBuffer {
 public:
  // Scratch lasts only until its shard takes the next part.
  enum class Life { kScratch, kBatch };

  SquareBuffer() = default;
  SquareBuffer(Device& device, const Partition& partition, int cols, Life life);

  Matrix Of(const Part& part) const;
  // Not for scratch.
  Matrix Whole(int positions) const { return rows_.Rows(0, int64_t{positions} * games::kSquares); }

 private:
  // 0 unless it is scratch.
  int shard_positions_ = 0;
  MatrixBuffer rows_;
};

}  // namespace hone::policy
