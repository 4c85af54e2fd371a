#include "commentary/tower_cache.h"

#include <algorithm>

#include "base/threads.h"

namespace hone::commentary {
namespace {

using games::kSquares;

// A position must always round alike, or results would depend on what was cached. So the tower runs
// on pieces of one size, of which a CPU's threads take equal shares.
int PieceSize(const Device& device, int most_subjects) {
  constexpr int kOnGpu = 256;
  constexpr int kSmallestShare = 8;
  constexpr int kLargestShare = 24;
  const int positions = 2 * most_subjects;
  if (device.is_gpu()) return std::min(positions, kOnGpu);
  return ThreadCount() * std::clamp(positions / ThreadCount(), kSmallestShare, kLargestShare);
}

size_t BytesPerPosition(const Device& device, int channels) {
  return size_t{kSquares} * policy::Padded(channels) * SizeOf(device.operand_type());
}

}  // namespace

TowerCache::TowerCache(Device& device, const Model& tower, int most_subjects, uint64_t budget_bytes,
                       int64_t positions)
    : device_(device),
      channels_(policy::Architecture::FromHeader(tower.header, tower.source).channels),
      piece_(PieceSize(device, most_subjects)),
      capacity_(std::min<uint64_t>(positions, budget_bytes / BytesPerPosition(device, channels_))),
      tower_(device, tower, piece_),
      input_(device, piece_),
      replayer_(device.NewReplayer()),
      outputs_(device, (capacity_ + 2 * int64_t{most_subjects}) * kSquares,
               policy::Padded(channels_), device.operand_type()) {}

void TowerCache::Place(const Positions& positions, std::span<Subject* const> subjects) {
  const int64_t kept = std::ssize(places_);
  std::vector<int32_t> missing;
  for (Subject* subject : subjects) {
    for (int32_t* position : {&subject->before, &subject->after}) {
      const auto [entry, is_new] = places_.try_emplace(*position, places_.size());
      if (is_new) missing.push_back(*position);
      *position = entry->second;
    }
  }
  for (std::span<const int32_t> rest = missing; !rest.empty();) {
    const size_t count = std::min<size_t>(piece_, rest.size());
    Compute(positions, rest.first(count));
    rest = rest.subspan(count);
  }
  computed_ += std::ssize(missing);
  for (int64_t i = capacity_ - kept; i < std::ssize(missing); ++i) places_.erase(missing[i]);
}

void TowerCache::Compute(const Positions& positions, std::span<const int32_t> numbers) {
  games::SampleBatch piece;
  piece.planes.resize(piece_);
  for (size_t slot = 0; slot < numbers.size(); ++slot) {
    piece.planes[slot] = positions[numbers[slot]];
  }
  input_.Send(piece);
  replayer_->Run(piece_, [&] { piece_output_ = tower_.Encode(input_); });
  // New positions get consecutive places.
  device_.Copy(outputs_.Rows(int64_t{places_.at(numbers.front())} * kSquares, 0).data,
               piece_output_.data, numbers.size() * BytesPerPosition(device_, channels_));
}

}  // namespace hone::commentary
