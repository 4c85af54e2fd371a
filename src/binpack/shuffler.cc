#include "binpack/shuffler.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/machine.h"
#include "base/round_up.h"
#include "base/threads.h"

namespace hone::binpack {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kBucketPositions = 8192;
constexpr size_t kMostBuckets = 2048;

}  // namespace

void PositionBuffer::Reserve(size_t capacity) {
  if (capacity <= capacity_) return;
  const size_t bytes = RoundUp(capacity * sizeof(TrainingPosition), kHugePageBytes);
  data_.reset();
  capacity_ = 0;
  RequireMemory(bytes);
  data_.reset(static_cast<TrainingPosition*>(std::aligned_alloc(kHugePageBytes, bytes)));
  if (!data_) Fail("out of memory for {} positions; lower --shuffle-size", capacity);
  madvise(data_.get(), bytes, MADV_HUGEPAGE);  // Only a hint.
  capacity_ = capacity;
}

void Shuffler::Reset(size_t producers) {
  piles_.assign(producers, {});
  pages_taken_ = 0;
}

TrainingPosition* Shuffler::TakePage() {
  const std::lock_guard lock(mutex_);
  const size_t slab = pages_taken_ / kSlabPages;
  if (slab == slabs_.size()) slabs_.emplace_back();
  slabs_[slab].Reserve(kSlabPages * kPagePositions);
  return slabs_[slab].data() + pages_taken_++ % kSlabPages * kPagePositions;
}

std::span<TrainingPosition> Shuffler::Shuffle(Random random, int slice, int slices,
                                              PositionBuffer& buffer) const {
  size_t size = 0;
  for (const Pile& pile : piles_) size += pile.size;
  const size_t buckets = std::min(kMostBuckets, size / kBucketPositions + 1);
  const size_t first = buckets * slice / slices;
  const size_t count = buckets * (slice + 1) / slices - first;
  // First how many positions each pile has for each bucket, then where the next of them goes.
  std::vector<std::vector<uint32_t>> places(piles_.size());
  ParallelFor(std::ssize(piles_), [&](int64_t pile) {
    places[pile].resize(buckets);
    Random draws = random.Fork(2 * pile);
    for (size_t i = 0; i < piles_[pile].size; ++i) ++places[pile][draws.Below(buckets)];
  });
  std::vector<uint32_t> starts = {0};
  for (size_t bucket = first; bucket < first + count; ++bucket) {
    uint32_t next = starts.back();
    for (std::vector<uint32_t>& place : places) next += std::exchange(place[bucket], next);
    starts.push_back(next);
  }

  buffer.Reserve(starts.back());
  const std::span output(buffer.data(), starts.back());
  ParallelFor(std::ssize(piles_), [&](int64_t index) {
    const Pile& pile = piles_[index];
    Random draws = random.Fork(2 * index);
    for (size_t i = 0; i < pile.size; ++i) {
      const size_t bucket = draws.Below(buckets);
      if (bucket - first >= count) continue;
      TrainingPosition* place = &output[places[index][bucket]++];
      *place = pile.pages[i / kPagePositions][i % kPagePositions];
      __builtin_prefetch(place + 3, 1);  // There are more buckets than the hardware can follow.
    }
  });
  ParallelFor(count, [&](int64_t index) {
    const auto bucket = output.subspan(starts[index], starts[index + 1] - starts[index]);
    // Fetching it in order is several times faster than missing the cache at random.
    for (const TrainingPosition& position : bucket) __builtin_prefetch(&position, 1);
    random.Fork(2 * (first + index) + 1).Shuffle(bucket);
  });
  return output;
}

}  // namespace hone::binpack
