#include "binpack/chain_batch.h"

#include <sys/mman.h>

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/fault_in.h"
#include "base/machine.h"
#include "base/threads.h"
#include "binpack/format.h"
#include "binpack/game_decoder.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kPrefetchedChains = 32;
constexpr uint64_t kFaultedBytes = 2 << 20;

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

void ChainBatch::Fill(Random random, Progress& progress) {
  // A chunk at `start` lists its chains from place start / 34 on, which no other chunk can reach.
  // The lists then join the order, in the order of the file, as soon as all earlier ones have.
  struct Decoded {
    uint64_t end;
    uint64_t chains;
  };
  std::map<uint64_t, Decoded> waiting;
  uint64_t filled = 0;
  uint64_t listed = 0;
  chains_ = 0;
  const auto collect = [&] {
    while (auto next = waiting.extract(listed)) {
      InsertAtRandom({&places_[listed / kChainHeaderBytes], next.mapped().chains}, random);
      listed = next.mapped().end;
    }
  };
  const auto list_chains = [&](const ChunkView& chunk, uint64_t start) {
    Place* const places = &places_[start / kChainHeaderBytes];
    uint64_t count = 0;
    for (GameDecoder decoder(chunk); !decoder.Done();) {
      const uint64_t offset = start + decoder.next_game();
      const uint64_t size = decoder.SkipGame().bytes.size();
      places[count++] = {offset, size};
    }
    return count;
  };

  std::mutex mutex;
  std::exception_ptr error;
  uint64_t error_offset = UINT64_MAX;
  ParallelFor(ThreadCount(), [&](int64_t) {
    std::unique_lock lock(mutex);
    while (!error && next_payload_ && filled + *next_payload_ <= capacity_) {
      const uint64_t start = filled;
      const ChunkView chunk = {{&payloads_[start], *next_payload_}, input_.name(), input_.offset()};
      filled += chunk.payload.size();
      try {
        // The blocks take no memory until they are filled.
        RequireMemory(MemoryFor(chunk.payload.size()));
        input_.ReadExactly(&payloads_[start], chunk.payload.size(), "a chunk");
        next_payload_ = ReadChunkHeader(input_);
        progress.Update(static_cast<double>(input_.offset()), "reading");
        if (chunk.payload.empty()) continue;
        lock.unlock();
        FaultInAhead(start, start + chunk.payload.size());
        const uint64_t count = list_chains(chunk, start);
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

// Fisher and Yates from the front. A second copy of the draws runs ahead to fetch their places.
void ChainBatch::InsertAtRandom(std::span<const Place> places, Random& random) {
  Random draws = random;
  Random ahead = random;
  for (uint64_t i = 0; i < kPrefetchedChains; ++i) ahead.Next();
  Place* const order = places_.get();
  uint64_t size = chains_;
  for (const Place place : places) {
    __builtin_prefetch(order + ahead.Below(size + 1 + kPrefetchedChains), 1);
    order[size] = place;
    std::swap(order[size], order[draws.Below(size + 1)]);
    ++size;
  }
  chains_ = size;
  random = draws;
}

void ChainBatch::Write(size_t length_bytes, const PieceSink& sink) const {
  uint64_t next = 0;
  const auto fill = [&](ChainPiece& piece, std::unique_lock<std::mutex>& lock) {
    const uint64_t begin = next;
    uint64_t end = begin;
    for (size_t size = 0; end < chains_ && !ChainPiece::IsFull(size); ++end)
      size += length_bytes + places_[end].size;
    next = end;
    lock.unlock();
    for (uint64_t i = begin; i < end; ++i) {
      const Place ahead = places_[std::min(i + kPrefetchedChains, end - 1)];
#pragma GCC unroll 4
      for (uint64_t line = 0; line < 256; line += 64)
        __builtin_prefetch(&payloads_[ahead.offset + std::min<uint64_t>(line, ahead.size - 1)]);
      const size_t length = places_[i].size;
      piece.AppendLength(length, length_bytes);
      piece.Append({&payloads_[places_[i].offset], length});
    }
  };
  WritePieces(fill, sink);
}

}  // namespace hone::binpack
