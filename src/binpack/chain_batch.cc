#include "binpack/chain_batch.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/fault_in.h"
#include "base/machine.h"
#include "base/round_up.h"
#include "base/threads.h"
#include "binpack/format.h"
#include "binpack/game_decoder.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kPrefetchedChains = 32;
constexpr uint64_t kFaultedBytes = 2 << 20;
constexpr uint64_t kFreedBytes = 4 << 20;

}  // namespace

void ChainBatch::Unmap::operator()(void* block) const { munmap(block, bytes); }

// Mapped directly, so that the memory is certain to be returned when the batch goes. Not in huge
// pages: virtual machines hand free ones back to the host, and take far longer to get them again
// than the random reads would gain.
template <class T>
ChainBatch::Block<T> ChainBatch::Map(size_t count) {
  const size_t bytes = count * sizeof(T);
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) FailSystem("cannot allocate {} bytes; try a smaller --memory", bytes);
  return {static_cast<T*>(block), Unmap{bytes}};
}

ChainBatch::ChainBatch(Input& input, uint64_t memory_bytes)
    : input_(input),
      capacity_(CapacityOf(memory_bytes)),
      payloads_(Map<uint8_t>(capacity_)),
      places_(Map<Place>(capacity_ / kChainHeaderBytes)) {
  next_payload_ = ReadChunkHeader(input_);
}

uint64_t ChainBatch::CapacityOf(uint64_t memory_bytes) {
  return memory_bytes / (kChainHeaderBytes + sizeof(Place)) * kChainHeaderBytes;
}

uint64_t ChainBatch::MemoryFor(uint64_t payload_bytes) {
  return (payload_bytes / kChainHeaderBytes + 1) * (kChainHeaderBytes + sizeof(Place));
}

// Otherwise the kernel would clear new pages while one thread reads and the others wait for it.
void ChainBatch::FaultInAhead(uint64_t start, uint64_t end) const {
  const uint64_t step = end / kFaultedBytes;
  const bool enters_step = start / kFaultedBytes < step;
  if (!enters_step || (step + 2) * kFaultedBytes > capacity_) return;
  FaultIn(&payloads_[(step + 1) * kFaultedBytes], kFaultedBytes);
}

// A chunk at `start` lists its games from place start / 34 on, which no other chunk can reach.
uint64_t ChainBatch::ListGames(const ChunkView& chunk, uint64_t start) {
  Place* const first = &places_[start / kChainHeaderBytes];
  Place* next = first;
  GameDecoder(chunk).SkipAllGames([&](size_t at, size_t size) { *next++ = {start + at, size}; });
  return next - first;
}

void ChainBatch::Fill(Random random, Progress& progress) {
  // Each chunk's list moves up to the one before, as soon as all earlier ones have.
  struct Decoded {
    uint64_t end;
    uint64_t chains;
  };
  std::map<uint64_t, Decoded> waiting;
  uint64_t listed = 0;
  filled_ = 0;
  chains_ = 0;
  drawn_ = 0;
  random_ = random;
  const auto collect = [&] {
    while (auto next = waiting.extract(listed)) {
      const Place* const list = &places_[listed / kChainHeaderBytes];
      std::memmove(&places_[chains_], list, next.mapped().chains * sizeof(Place));
      chains_ += next.mapped().chains;
      listed = next.mapped().end;
    }
  };

  std::mutex mutex;
  std::exception_ptr error;
  uint64_t error_offset = UINT64_MAX;
  ParallelFor(ThreadCount(), [&](int64_t) {
    std::unique_lock lock(mutex);
    while (!error && next_payload_ && filled_ + *next_payload_ <= capacity_) {
      const uint64_t start = filled_;
      const ChunkView chunk = {{&payloads_[start], *next_payload_}, input_.name(), input_.offset()};
      filled_ += chunk.payload.size();
      try {
        // The blocks take no memory until they are filled.
        RequireMemory(MemoryFor(chunk.payload.size()));
        input_.ReadExactly(&payloads_[start], chunk.payload.size(), "a chunk");
        next_payload_ = ReadChunkHeader(input_);
        progress.Update(static_cast<double>(input_.offset()), "reading");
        if (chunk.payload.empty()) continue;
        lock.unlock();
        FaultInAhead(start, start + chunk.payload.size());
        const uint64_t count = ListGames(chunk, start);
        lock.lock();
        waiting[start] = {start + chunk.payload.size(), count};
        collect();
      } catch (...) {
        if (!lock.owns_lock()) lock.lock();
        if (chunk.offset < error_offset) error = std::current_exception();
        error_offset = std::min(error_offset, chunk.offset);
      }
    }
  });
  if (error) std::rethrow_exception(error);
}

// Fisher and Yates, settling the front first. Draws are made early to fetch their places.
ChainBatch::Drawn ChainBatch::Draw(size_t length_bytes) {
  Random random = random_->Fork(drawn_);
  Place* const order = places_.get();
  const uint64_t chains = chains_;
  const uint64_t first = drawn_;
  std::array<uint64_t, kPrefetchedChains> picks;
  const auto pick = [&](uint64_t index) {
    if (index >= chains) return;
    picks[index % kPrefetchedChains] = index + random.Below(chains - index);
    __builtin_prefetch(order + picks[index % kPrefetchedChains], 1);
  };
  for (uint64_t i = 0; i < kPrefetchedChains; ++i) pick(first + i);
  uint64_t next = first;
  size_t bytes = 0;
  for (; next < chains && !ChainPiece::IsFull(bytes); ++next) {
    std::swap(order[next], order[picks[next % kPrefetchedChains]]);
    bytes += length_bytes + order[next].size;
    pick(next + kPrefetchedChains);
  }
  drawn_ = next;
  return {{order + first, order + next}, bytes};
}

void ChainBatch::Gather(std::span<const Place> places, size_t length_bytes,
                        ChainPiece& piece) const {
  const uint8_t* const payloads = payloads_.get();
  uint8_t* to = piece.begin();
  for (size_t i = 0; i < places.size(); ++i) {
    const Place ahead = places[std::min(i + kPrefetchedChains, places.size() - 1)];
    __builtin_prefetch(payloads + ahead.offset);
    __builtin_prefetch(payloads + ahead.offset + ahead.size - 1);
    if (ahead.size > 128) {
      for (const int line : {64, 128}) __builtin_prefetch(payloads + ahead.offset + line);
    }
    const uint32_t length = places[i].size;
    std::memcpy(to, &length, sizeof length);
    to = CopyChain({payloads + places[i].offset, length}, to + length_bytes);
  }
  piece.set_end(to);
}

void ChainBatch::Write(const PieceSink& sink) {
  const auto fill = [&](ChainPiece& piece, std::unique_lock<std::mutex>& lock) {
    const Drawn drawn = Draw(0);
    lock.unlock();
    Gather(drawn.places, 0, piece);
  };
  WritePieces(fill, sink);
  // At the end of the process, one thread would free all the pages while the others are idle.
  ParallelFor(DivideUp(filled_, kFreedBytes), [&](int64_t part) {
    const uint64_t start = part * kFreedBytes;
    madvise(&payloads_[start], std::min(kFreedBytes, filled_ - start), MADV_DONTNEED);
  });
}

}  // namespace hone::binpack
