// As many chunks as fit in a block of memory, and where each of their chains lies. Here, and
// in the rest of the shuffle, the chains of a game count as one, so that they stay together.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/progress.h"
#include "base/random.h"
#include "binpack/chain_pieces.h"
#include "binpack/chunk.h"
#include "io/input.h"

namespace hone::binpack {

class ChainBatch {
 public:
  // Touches `memory_bytes` at most, and only as much as the data needs.
  ChainBatch(Input& input, uint64_t memory_bytes);

  // The payload that is sure to fit in `memory_bytes` beside its index, and the reverse.
  static uint64_t CapacityOf(uint64_t memory_bytes);
  static uint64_t MemoryFor(uint64_t payload_bytes);

  // The size of the chunk that comes next, if one does. Fill() needs it to be within capacity.
  std::optional<uint32_t> next_payload() const { return next_payload_; }

  // Replaces the batch with the next chunks, decoding them in parallel. Their order will depend on
  // `random`, and not on the number of threads.
  void Fill(Random random, Progress& progress);
  uint64_t chains() const { return chains_; }

  struct Place {
    uint64_t offset : 44;
    uint64_t size : 20;
  };
  struct Drawn {
    std::span<const Place> places;
    size_t bytes = 0;
  };
  // Draws a piece's worth of the chains that are left, each to come after `length_bytes` that hold
  // its length. One thread at a time may draw, while any number gather what they have drawn.
  Drawn Draw(size_t length_bytes);
  void Gather(std::span<const Place> places, size_t length_bytes, ChainPiece& piece) const;
  // Does both for all the chains, without their lengths, and frees their memory.
  void Write(const PieceSink& sink);

 private:
  struct Unmap {
    void operator()(void* block) const;
    size_t bytes;
  };
  template <class T>
  using Block = std::unique_ptr<T[], Unmap>;

  template <class T>
  static Block<T> Map(size_t count);
  void FaultInAhead(uint64_t start, uint64_t end) const;
  uint64_t ListGames(const ChunkView& chunk, uint64_t start);

  Input& input_;
  uint64_t capacity_;
  Block<uint8_t> payloads_;
  Block<Place> places_;
  uint64_t filled_ = 0;
  uint64_t chains_ = 0;
  uint64_t drawn_ = 0;
  std::optional<Random> random_;
  std::optional<uint32_t> next_payload_;
};

}  // namespace hone::binpack
