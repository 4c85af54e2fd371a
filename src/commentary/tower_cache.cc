#include "commentary/tower_cache.h"

#include <algorithm>

#include "base/threads.h"

namespace hone::commentary {
namespace {

using games::kSquares;

constexpr int32_t kEmpty = -1;

// A position must always round alike, or results would depend on what was cached. So the tower runs
// on pieces of one size, and on a CPU a thread's share fills whole groups of rows in any of
// OpenBLAS's kernels.
int PieceSize(const Device& device, int most_subjects) {
  constexpr int kOnGpu = 256;
  constexpr int kGroup = 12;
  const int positions = 2 * most_subjects;
  if (device.is_gpu()) return std::min(positions, kOnGpu);
  return ThreadCount() * (positions <= kGroup * ThreadCount() ? kGroup : 2 * kGroup);
}

// The order in which a piece takes positions, with gaps. OpenBLAS's AVX2 kernel sums in an order
// that repeats every 12 rows, which are 3 positions, so each keeps its remainder by 3.
std::vector<int32_t> Arrange(const Device& device, std::span<const int32_t> numbers) {
  const size_t period = device.is_gpu() ? 1 : 3;
  std::vector<size_t> taken(period);
  std::vector<int32_t> order;
  for (const int32_t number : numbers) {
    const size_t slot = number % period + period * taken[number % period]++;
    if (slot >= order.size()) order.resize(slot + 1, kEmpty);
    order[slot] = number;
  }
  return order;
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
  const std::vector<int32_t> order = Arrange(device_, missing);
  for (std::span<const int32_t> rest = order; !rest.empty();) {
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
  std::vector<int32_t> places(numbers.size(), kEmpty);
  for (size_t slot = 0; slot < numbers.size(); ++slot) {
    if (numbers[slot] == kEmpty) continue;
    piece.planes[slot] = positions[numbers[slot]];
    places[slot] = places_.at(numbers[slot]);
  }
  input_.Send(piece);
  replayer_->Run(piece_, [&] { piece_output_ = tower_.Encode(input_); });
  // One copy for each run of places, which on a GPU is one for the piece.
  for (int64_t first = 0, end = 1; first < std::ssize(places); first = end++) {
    if (places[first] == kEmpty) continue;
    while (end < std::ssize(places) && places[end] == places[end - 1] + 1) ++end;
    device_.Copy(outputs_.Rows(int64_t{places[first]} * kSquares, 0).data,
                 piece_output_.Rows(first * kSquares, 0).data,
                 (end - first) * BytesPerPosition(device_, channels_));
  }
}

}  // namespace hone::commentary
