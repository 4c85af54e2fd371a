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

  void Append(const void* bytes, size_t size) {
    std::memcpy(&data_[size_], bytes, size);
    size_ += size;
  }
  void Clear() { size_ = 0; }
  std::span<const uint8_t> bytes() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<uint8_t[]> data_ = std::make_unique_for_overwrite<uint8_t[]>(kBytes);
  size_t size_ = 0;
};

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
