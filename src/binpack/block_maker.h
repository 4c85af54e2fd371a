// Decodes, filters and shuffles the blocks of a plan, one after another, on all threads.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "binpack/block_plan.h"
#include "binpack/data_set.h"
#include "binpack/shuffler.h"
#include "binpack/validation_set.h"

namespace hone::binpack {

// A block, or a part of one: a slice, or a half of one that turned out too large for memory.
struct Block {
  uint64_t number = 0;
  uint64_t first_position = 0;  // Of this part within its block.
  bool ends_block = true;
  std::span<TrainingPosition> positions;
  std::vector<uint64_t> positions_by_file;
  VerdictCounts verdicts;
  PositionBuffer buffer;
};

class BlockMaker {
 public:
  // What is decoded together is handed out in `slices` parts, which does not change its order.
  BlockMaker(const DataSet& data, const ValidationSet& validation, BlockPlan plan, uint64_t seed,
             int slices = 1);

  // Only a block that cannot be split holds more.
  uint64_t most_positions() const { return most_positions_; }

  // Several makers take turns at the blocks that are not empty by plan, from `block` on.
  void StartAt(uint64_t block, int turn, int makers);

  // Reuses the memory of `block`, which may come out empty.
  void MakeNext(Block& block);

 private:
  void DecodeNext(Block& block);
  // Hands the pieces' positions to the shuffler, and counts them, unless they are too many.
  bool Decode(std::span<const Piece> pieces, Block& block);
  uint64_t DecodePiece(const Piece& piece, size_t producer, VerdictCounts& verdicts);

  const DataSet& data_;
  const ValidationSet& validation_;
  BlockPlan plan_;
  uint64_t seed_;
  uint64_t most_positions_;
  int slices_;
  Shuffler shuffler_;

  int makers_ = 1;
  int turns_to_wait_ = 0;
  uint64_t next_block_ = 0;
  uint64_t next_position_ = 0;
  uint64_t decoded_from_ = 0;  // Where in the block the shuffler's positions begin.
  int next_slice_ = 0;
  std::vector<std::vector<Piece>> parts_left_;  // Of the current block, the next one last.
};

}  // namespace hone::binpack
