#include "binpack/block_maker.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "base/threads.h"
#include "binpack/game_reader.h"

namespace hone::binpack {

BlockMaker::BlockMaker(const DataSet& data, const ValidationSet& validation, BlockPlan plan,
                       uint64_t seed, int slices)
    : data_(data),
      validation_(validation),
      plan_(std::move(plan)),
      seed_(seed),
      // Room for the usual scatter, which is at least a few segments.
      most_positions_(static_cast<uint64_t>(1.25 * plan_.block_positions() + 1e6)),
      slices_(slices) {}

void BlockMaker::StartAt(uint64_t block, int turn, int makers) {
  makers_ = makers;
  turns_to_wait_ = turn;
  next_block_ = block;
  parts_left_.clear();
  next_slice_ = 0;
}

void BlockMaker::MakeNext(Block& block) {
  block.verdicts = {};
  if (next_slice_ == 0) DecodeNext(block);
  block.number = next_block_ - 1;
  block.first_position = next_position_;
  block.buffer.Reserve(most_positions_);
  block.positions =
      shuffler_.Shuffle(Random(seed_, "shuffle").Fork(block.number).Fork(decoded_from_),
                        next_slice_, slices_, block.buffer);
  next_position_ += block.positions.size();
  next_slice_ = (next_slice_ + 1) % slices_;
  block.ends_block = next_slice_ == 0 && parts_left_.empty();
  if (slices_ == 1) return;
  block.positions_by_file.assign(data_.training_files(), 0);
  for (const TrainingPosition& position : block.positions) ++block.positions_by_file[position.file];
}

void BlockMaker::DecodeNext(Block& block) {
  while (parts_left_.empty()) {
    std::vector<Piece> pieces = plan_.Pieces(next_block_++);
    if (pieces.empty() || turns_to_wait_-- > 0) continue;
    turns_to_wait_ = makers_ - 1;
    parts_left_.push_back(std::move(pieces));
    next_position_ = 0;
  }
  // The plan rests on a sample. If that misled it, the block is made in halves.
  while (!Decode(parts_left_.back(), block)) {
    std::array<std::vector<Piece>, 2> halves;
    for (size_t i = 0; i < parts_left_.back().size(); ++i)
      halves[i % 2].push_back(parts_left_.back()[i]);
    parts_left_.pop_back();
    parts_left_.insert(parts_left_.end(), halves.begin(), halves.end());
  }
  parts_left_.pop_back();
  decoded_from_ = next_position_;
}

bool BlockMaker::Decode(std::span<const Piece> pieces, Block& block) {
  shuffler_.Reset(pieces.size());
  block.positions_by_file.assign(data_.training_files(), 0);
  block.verdicts = {};
  std::mutex mutex;
  std::atomic<uint64_t> size = 0;
  ParallelFor(std::ssize(pieces), [&](int64_t i) {
    if (size > most_positions_) return;
    VerdictCounts verdicts;
    const uint64_t added = DecodePiece(pieces[i], i, verdicts);
    size += added;
    const std::lock_guard lock(mutex);
    block.positions_by_file[pieces[i].file] += added;
    block.verdicts += verdicts;
  });
  return size <= most_positions_ || pieces.size() == 1;
}

uint64_t BlockMaker::DecodePiece(const Piece& piece, size_t producer, VerdictCounts& verdicts) {
  const auto draws_for = [&](std::string_view purpose) {
    return Random(seed_, purpose).Fork(piece.file).Fork(piece.pass);
  };
  GameReader reader(data_.filter(piece.file), draws_for("filter"), /*explain_all=*/false);
  Random split = draws_for("split").Fork(piece.segment);
  const auto in_piece = [&] {
    if (piece.from == 0 && piece.to == 1) return true;
    const double draw = split.Uniform();
    return piece.from <= draw && draw < piece.to;
  };
  uint64_t added = 0;
  const auto add_game = [&](const FilteredGame& game) {
    validation_.ForEachTrained(piece.file, game, [&](const TrainingPosition& position) {
      if (!in_piece()) return;
      shuffler_.Add(producer, data_.Finish(position, piece.file));
      ++added;
    });
  };
  data_.file(piece.file).ReadSegment(piece.segment, [&](const ChunkView& chunk) {
    reader.Read(chunk, add_game);
  });
  verdicts = reader.verdicts();
  return added;
}

}  // namespace hone::binpack
