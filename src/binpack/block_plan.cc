#include "binpack/block_plan.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace hone::binpack {
namespace {

constexpr double kFirstBlockPositions = 1e6;
// Bounds a block's bookkeeping when the filters keep next to nothing.
constexpr double kMostPieces = 4096;
// Splitting a segment between blocks gives each block the exact weights, but decodes the segment
// twice. With many files that would outweigh the block itself.
constexpr size_t kMostFilesToSplit = 16;

}  // namespace

BlockPlan::BlockPlan(std::vector<Source> sources, double most_positions, uint64_t seed)
    : sources_(std::move(sources)), random_(seed, "segment order"), orders_(sources_.size()) {
  double positions = 0;
  double pieces = 0;
  for (const Source& source : sources_) {
    positions += source.rate * source.positions;
    pieces += source.rate * source.file->segments();
    splits_segments_ |= source.rate != 1 && sources_.size() <= kMostFilesToSplit;
  }
  blocks_per_pass_ = std::ceil(std::max(positions / most_positions, pieces / kMostPieces));
  block_positions_ = positions / blocks_per_pass_;
  small_blocks_ = std::max(0, std::ilogb(block_positions_ / kFirstBlockPositions));
}

// In passes. The first block of full size is dealt out in parts such as 1/4, 1/4 and 1/2.
double BlockPlan::StartTime(uint64_t block) const {
  if (block == 0) return 0;
  const double full_blocks = block <= small_blocks_
                                 ? std::ldexp(1, -static_cast<int>(small_blocks_ + 1 - block))
                                 : block - small_blocks_;
  return full_blocks / blocks_per_pass_;
}

std::vector<Piece> BlockPlan::Pieces(uint64_t block) {
  std::vector<Piece> pieces;
  for (size_t file = 0; file < sources_.size(); ++file) {
    const double begin = sources_[file].rate * StartTime(block);
    const double end = sources_[file].rate * StartTime(block + 1);
    for (auto pass = static_cast<uint64_t>(begin); pass < end; ++pass) {
      AddPieces(file, pass, begin - pass, end - pass, pieces);
    }
  }
  return pieces;
}

const BlockPlan::Order& BlockPlan::OrderOf(size_t file, uint64_t pass) {
  Order& order = orders_[file];
  if (order.pass == pass) return order;
  const DataFile& data = *sources_[file].file;
  order.pass = pass;
  order.segments.resize(data.segments());
  std::iota(order.segments.begin(), order.segments.end(), 0);
  random_.Fork(file).Fork(pass).Shuffle(std::span(order.segments));
  order.starts = {0};
  uint64_t bytes = 0;
  for (const uint32_t segment : order.segments) {
    bytes += data.SegmentBytes(segment);
    order.starts.push_back(static_cast<double>(bytes) / data.bytes());
  }
  return order;
}

void BlockPlan::AddPieces(size_t file, uint64_t pass, double begin, double end,
                          std::vector<Piece>& pieces) {
  const Order& order = OrderOf(file, pass);
  // An unsplit segment goes to the block that covers this point of it. Steps of the golden ratio
  // spread the files' points evenly, or equal files would all deliver to the same block.
  const double point = std::fmod(std::numbers::phi * file + random_.Fork(~pass).Uniform(), 1);
  const size_t first =
      std::ranges::upper_bound(order.starts, std::max(begin, 0.0)) - order.starts.begin() - 1;
  for (size_t i = first; i < order.segments.size() && order.starts[i] < end; ++i) {
    const double length = order.starts[i + 1] - order.starts[i];
    const double from = std::max(0.0, (begin - order.starts[i]) / length);
    const double to = std::min(1.0, (end - order.starts[i]) / length);
    if (splits_segments_) {
      pieces.push_back({file, pass, order.segments[i], from, to});
    } else if (from <= point && point < to) {
      pieces.push_back({file, pass, order.segments[i]});
    }
  }
}

}  // namespace hone::binpack
