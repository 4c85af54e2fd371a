// Turns entries into chains, byte for byte as Stockfish's tools do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "binpack/entry.h"

namespace hone::binpack {

// Whether one chain can hold both: `next` is where the move of `entry` leads, with the next ply and
// the opposite result. Both moves must be playable or none.
inline bool Follows(const Entry& entry, const Entry& next) {
  if (next.ply != entry.ply + 1 || next.result != -entry.result || entry.move.IsNone() ||
      next.move.IsNone()) {
    return false;
  }
  chess::Position after;
  entry.position.CopyFieldsTo(after);
  after.Play(entry.move);
  return after.SameBoard(next.position);
}

class ChainEncoder {
 public:
  // Whether the entry would extend the open chain rather than start another: it follows from the
  // last entry's move, with the next ply and the opposite result, and its own move is playable.
  bool Continues(const Entry& entry) const;

  // Adds an entry for which Continues() holds.
  void Extend(const Entry& entry);

  // Throws if a stem cannot hold the entry.
  void StartChain(const Entry& entry);

  void Add(const Entry& entry) { Continues(entry) ? Extend(entry) : StartChain(entry); }

  // A whole chain, of at most 65,536 entries of which each Follows() the last.
  void AddRun(std::span<const Entry> run);

  // Copies whole chains that are already encoded.
  void AddChains(std::span<const uint8_t> chains);

  // Whole chains at any time, and so a valid payload.
  std::span<const uint8_t> bytes() const { return bytes_; }

  void Clear();

 private:
  void Follow(const Entry& entry);

  std::vector<uint8_t> bytes_;
  unsigned free_bits_ = 0;  // In the last byte.

  bool chain_open_ = false;
  size_t chain_start_ = 0;
  unsigned continuations_ = 0;
  Entry expected_;  // The position, ply and result that would continue the chain.
  int16_t last_score_ = 0;
};

}  // namespace hone::binpack
