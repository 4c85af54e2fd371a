// Chains laid end to end in pieces of a chunk's size, which some threads fill while another writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>

#include "base/function_ref.h"
#include "binpack/format.h"

namespace hone::binpack {

class ChainPiece {
 public:
  // The chain that fills a piece may be the longest game there is.
  static constexpr size_t kBytes = kUsualPayloadBytes + (size_t{320} << 10);

  // Where Stockfish's tools close a chunk.
  static bool IsFull(size_t size) { return size >= kUsualPayloadBytes; }

  // To fill it, write from begin() on and then say how far.
  uint8_t* begin() { return data_.get(); }
  void set_end(const uint8_t* end) { size_ = end - data_.get(); }
  void Clear() { size_ = 0; }
  std::span<const uint8_t> bytes() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<uint8_t[]> data_ = std::make_unique_for_overwrite<uint8_t[]>(kBytes);
  size_t size_ = 0;
};

// Returns the end of the copy. For a chain of one, a call would cost more than the copy.
inline uint8_t* CopyChain(std::span<const uint8_t> chain, uint8_t* to) {
  std::memcpy(to, chain.data(), kChainHeaderBytes);
  const std::span<const uint8_t> rest = chain.subspan(kChainHeaderBytes);
  if (!rest.empty()) std::memcpy(to + kChainHeaderBytes, rest.data(), rest.size());
  return to + chain.size();
}

// Takes pieces, one at a time and in order.
struct PieceSink {
  FunctionRef<void(std::span<const uint8_t>)> write;
  int threads = 1;  // Each holds a piece.
};

// Writes pieces in the order in which `fill` is called, until it leaves one empty. It is called
// under the lock, which it may release once it knows what belongs in its piece.
void WritePieces(FunctionRef<void(ChainPiece&, std::unique_lock<std::mutex>&)> fill,
                 const PieceSink& sink);

}  // namespace hone::binpack
