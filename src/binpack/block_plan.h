// Which parts of which files make up each block of the training stream.
//
// Every file has its own endless sequence of segments, in a fresh order for each pass, and moves
// through it at a steady rate. A block is what all files cover in one stretch of time, so it is a
// function of the seed and its number alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"
#include "binpack/data_file.h"

namespace hone::binpack {

struct Piece {
  size_t file = 0;
  uint64_t pass = 0;
  size_t segment = 0;
  // Of the segment's positions, those whose random number in [0, 1) lies in [from, to).
  double from = 0;
  double to = 1;
};

class BlockPlan {
 public:
  struct Source {
    const DataFile* file = nullptr;
    double positions = 0;  // In one pass.
    double rate = 1;       // Its passes during one pass of the whole data.
  };

  // Blocks hold about `most_positions`, or fewer: never more than a pass, and the first are small
  // so that training starts soon.
  BlockPlan(std::vector<Source> sources, double most_positions, uint64_t seed);

  // Expected in a block of full size.
  double block_positions() const { return block_positions_; }

  // May be empty.
  std::vector<Piece> Pieces(uint64_t block);

 private:
  // One pass of a file, laid out on [0, 1] by the sizes of its segments.
  struct Order {
    uint64_t pass = UINT64_MAX;
    std::vector<uint32_t> segments;
    std::vector<double> starts;
  };

  double StartTime(uint64_t block) const;
  const Order& OrderOf(size_t file, uint64_t pass);
  void AddPieces(size_t file, uint64_t pass, double begin, double end, std::vector<Piece>& pieces);

  std::vector<Source> sources_;
  Random random_;
  double blocks_per_pass_ = 1;
  double block_positions_ = 0;
  uint64_t small_blocks_ = 0;
  bool splits_segments_ = false;
  std::vector<Order> orders_;  // The latest of each file.
};

}  // namespace hone::binpack
