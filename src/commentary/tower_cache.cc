#include "commentary/tower_cache.h"

#include <algorithm>

#include "base/threads.h"

namespace hone::commentary {
namespace {

using games::kSquares;

// The tower always runs on pieces of one size, filled up if need be. Other sizes could round in
// other ways, and results would then depend on what was cached.
int PieceSize(const Device& device, int most_subjects) {
  constexpr int kOnGpu = 256;
  constexpr int kPerThread = 32;
  return std::min(2 * most_subjects, device.is_gpu() ? kOnGpu : kPerThread * ThreadCount());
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
  const int64_t count = std::ssize(missing);
  for (int64_t first = 0; first < count; first += piece_) {
    Compute(positions, std::span(missing).subspan(first, std::min<int64_t>(piece_, count - first)),
            kept + first);
  }
  for (int64_t i = capacity_ - kept; i < count; ++i) places_.erase(missing[i]);
}

void TowerCache::Compute(const Positions& positions, std::span<const int32_t> numbers,
                         int64_t first_place) {
  games::SampleBatch piece;
  piece.planes.resize(piece_);
  for (size_t i = 0; i < numbers.size(); ++i) piece.planes[i] = positions[numbers[i]];
  input_.Send(piece);
  replayer_->Run(piece_, [&] { piece_output_ = tower_.Encode(input_); });
  device_.Copy(outputs_.Rows(first_place * kSquares, 0).data, piece_output_.data,
               numbers.size() * BytesPerPosition(device_, channels_));
  computed_ += std::ssize(numbers);
}

}  // namespace hone::commentary
