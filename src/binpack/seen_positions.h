// Remembers positions by a 64-bit hash, within a budget of memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "chess/position.h"

namespace hone::binpack {

// Equal for positions that are the same by the repetition rule, and never 0.
uint64_t HashPosition(chess::Position position);

class SeenPositions {
 public:
  // Takes only what the positions need, up to `memory_bytes`.
  explicit SeenPositions(uint64_t memory_bytes);

  // Remembers the hashes in order, and replaces with 0 each that had been seen.
  void ZeroRepeats(std::span<uint64_t> hashes);
  bool Contains(uint64_t hash) const { return slots_[Find(hash)] == hash; }

  // How many positions it holds exactly. Beyond that, a new one displaces another or is not kept.
  uint64_t capacity() const { return CapacityOf(most_slots_); }
  uint64_t forgotten() const { return forgotten_; }

 private:
  static uint64_t CapacityOf(uint64_t slots) { return slots / 4 * 3; }
  size_t HomeOf(uint64_t hash) const;
  // The slot that holds the hash, or else the empty one where it belongs.
  size_t Find(uint64_t hash) const;
  bool AddIfNew(uint64_t hash);
  void Grow();

  uint64_t most_slots_;
  std::vector<uint64_t> slots_;
  uint64_t size_ = 0;
  uint64_t forgotten_ = 0;
};

}  // namespace hone::binpack
