#include "binpack/seen_positions.h"

#include <algorithm>
#include <array>

#include "base/hash.h"
#include "base/huge_pages.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kGrowth = 8;
constexpr uint64_t kFewestSlots = 1024;
constexpr size_t kPrefetchedHashes = 16;

}  // namespace

uint64_t HashPosition(chess::Position position) {
  const chess::TypePlanes& types = position.types();
  const std::array<uint64_t, 6> words = {
      types.plane0,          types.plane1,
      types.plane2,          position.ours(),
      position.en_passant(), 2 * position.castling_rights() + position.side_to_move()};
  return std::max<uint64_t>(1, HashBytes(words.data(), sizeof words));
}

// The largest table and the one before it are both in memory for a moment.
SeenPositions::SeenPositions(uint64_t memory_bytes)
    : most_slots_(
          std::max(kFewestSlots, memory_bytes / sizeof(uint64_t) / (kGrowth + 1) * kGrowth)) {
  Grow();
}

void SeenPositions::ZeroRepeats(std::span<uint64_t> hashes) {
  for (size_t i = 0; i < hashes.size(); ++i) {
    __builtin_prefetch(&slots_[HomeOf(hashes[std::min(i + kPrefetchedHashes, hashes.size() - 1)])]);
    if (!AddIfNew(hashes[i])) hashes[i] = 0;
  }
}

size_t SeenPositions::HomeOf(uint64_t hash) const {
  return static_cast<size_t>(static_cast<__uint128_t>(hash) * slots_.size() >> 64);
}

size_t SeenPositions::Find(uint64_t hash) const {
  size_t slot = HomeOf(hash);
  while (slots_[slot] != hash && slots_[slot] != 0) {
    if (++slot == slots_.size()) slot = 0;
  }
  return slot;
}

bool SeenPositions::AddIfNew(uint64_t hash) {
  uint64_t& slot = slots_[Find(hash)];
  if (slot == hash) return false;
  if (size_ == capacity()) {
    // Taking only a slot that is in use leaves the empty ones, at which searches end.
    uint64_t& home = slots_[HomeOf(hash)];
    if (home != 0) home = hash;
    ++forgotten_;
    return true;
  }
  slot = hash;
  if (++size_ == CapacityOf(slots_.size()) && slots_.size() < most_slots_) Grow();
  return true;
}

void SeenPositions::Grow() {
  uint64_t count = most_slots_;
  while (count / kGrowth > std::max<uint64_t>(slots_.size(), kFewestSlots)) count /= kGrowth;
  std::vector<uint64_t> old;
  ReserveHugePages(old, count);
  old.resize(count);
  slots_.swap(old);
  for (const uint64_t hash : old) {
    if (hash != 0) slots_[Find(hash)] = hash;
  }
}

}  // namespace hone::binpack
