#include "binpack/shuffled_runs.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "binpack/format.h"
#include "binpack/interleaving.h"

namespace hone::binpack {
namespace {

// Each chain is stored after its length, which saves decoding it again.
constexpr size_t kLengthBytes = 3;
constexpr size_t kLargestReadBytes = 1 << 19;
constexpr size_t kSmallestReadBytes = 1 << 11;
constexpr size_t kBookkeepingPerRun = 192;
// A round of the merge draws once for each run, which enough chains must share.
constexpr size_t kLeastRound = 1 << 13;
constexpr size_t kRoundPerRun = 16;

class RunReader {
 public:
  RunReader(const File& file, uint64_t begin, uint64_t end, std::span<uint8_t> buffer)
      : file_(file), next_(begin), end_(end), buffer_(buffer) {}

  // `spare` holds a chain that is larger than the run's buffer.
  std::span<const uint8_t> NextChain(std::vector<uint8_t>& spare) {
    const uint8_t* const head = Take(kLengthBytes, spare).data();
    const size_t length = LoadLittleEndian<uint16_t>(head) | head[2] << 16;
    const std::span<const uint8_t> chain = Take(length, spare);
    __builtin_prefetch(unread_.data() + std::min<size_t>(64, unread_.size()));
    if (length > 64) {
      for (const size_t line : {128, 192})
        __builtin_prefetch(unread_.data() + std::min(line, unread_.size()));
    }
    return chain;
  }

 private:
  [[gnu::always_inline]] std::span<const uint8_t> Take(size_t size, std::vector<uint8_t>& spare) {
    if (size > unread_.size()) {
      std::span<uint8_t> room = buffer_.first(std::min<uint64_t>(buffer_.size(), end_ - next_));
      if (size > room.size()) {
        spare.resize(size);
        room = spare;
      }
      file_.ReadAt(next_, room.data(), room.size());
      unread_ = room;
    }
    const std::span<const uint8_t> taken = unread_.first(size);
    unread_ = unread_.subspan(size);
    next_ += size;
    return taken;
  }

  const File& file_;
  uint64_t next_;
  uint64_t end_;
  std::span<uint8_t> buffer_;
  std::span<const uint8_t> unread_;
};

}  // namespace

uint64_t ShuffledRuns::DiskSpaceFor(uint64_t bytes) {
  return bytes + bytes / kChainHeaderBytes * kLengthBytes;
}

uint64_t ShuffledRuns::MostRuns(uint64_t memory_bytes) {
  return memory_bytes / (kSmallestReadBytes + kBookkeepingPerRun);
}

void ShuffledRuns::Store(HeldPiece& held) const {
  file_.WriteAt(held.offset, held.piece.bytes().data(), held.piece.bytes().size());
  held.piece.Clear();
}

void ShuffledRuns::Add(ChainBatch& batch) {
  storing_.Wait();
  const uint64_t begin = runs_.empty() ? 0 : runs_.back().end;
  uint64_t end = begin;
  std::mutex mutex;
  ParallelFor(std::ssize(held_), [&](int64_t worker) {
    HeldPiece& held = held_[worker];
    for (std::unique_lock lock(mutex);; lock.lock()) {
      const ChainBatch::Drawn drawn = batch.Draw(kLengthBytes);
      if (drawn.places.empty()) return;
      const uint64_t offset = std::exchange(end, end + drawn.bytes);
      lock.unlock();
      Store(held);
      held.offset = offset;
      batch.Gather(drawn.places, kLengthBytes, held.piece);
    }
  });
  runs_.push_back({begin, end, batch.chains()});
  storing_.Start([this] {
    for (HeldPiece& held : held_) Store(held);
  });
}

void ShuffledRuns::Merge(uint64_t memory_bytes, Random random, const PieceSink& sink) {
  storing_.Wait();
  held_.clear();  // Their memory goes to the sink's pieces.
  const size_t read_bytes =
      std::min(kLargestReadBytes, memory_bytes / count() - kBookkeepingPerRun);
  std::vector<uint8_t> buffers(count() * read_bytes);
  std::vector<RunReader> readers;
  readers.reserve(count());
  std::vector<uint64_t> lengths;
  for (size_t i = 0; i < count(); ++i) {
    readers.emplace_back(file_, runs_[i].begin, runs_[i].end,
                         std::span(buffers).subspan(i * read_bytes, read_bytes));
    lengths.push_back(runs_[i].chains);
  }
  Interleaving order(std::move(lengths), kLeastRound + kRoundPerRun * count(), random);
  std::vector<uint8_t> spare;
  std::span<const uint32_t> drawn;
  const auto fill = [&](ChainPiece& piece, std::unique_lock<std::mutex>& /*lock*/) {
    uint8_t* const begin = piece.begin();
    uint8_t* to = begin;
    std::span<const uint32_t> next = drawn;
    while (!ChainPiece::IsFull(to - begin)) {
      if (next.empty()) next = order.NextRound();
      if (next.empty()) break;
      to = CopyChain(readers[next.front()].NextChain(spare), to);
      next = next.subspan(1);
    }
    drawn = next;
    piece.set_end(to);
  };
  WritePieces(fill, sink);
}

}  // namespace hone::binpack
