#include "binpack/shuffled_runs.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "binpack/format.h"

namespace hone::binpack {
namespace {

// Each chain is stored after its length, which saves decoding it again.
constexpr size_t kLengthBytes = 3;
constexpr size_t kLargestReadBytes = 1 << 19;
constexpr size_t kSmallestReadBytes = 1 << 11;
constexpr size_t kBookkeepingPerRun = 192;

class RunReader {
 public:
  RunReader(const File& file, uint64_t begin, uint64_t end, std::span<uint8_t> buffer)
      : file_(file), next_(begin), end_(end), buffer_(buffer) {}

  // `spare` holds a chain that is larger than the run's buffer.
  std::span<const uint8_t> NextChain(std::vector<uint8_t>& spare) {
    uint32_t length = 0;
    std::memcpy(&length, Take(kLengthBytes, spare).data(), kLengthBytes);
    const std::span<const uint8_t> chain = Take(length, spare);
    for (const size_t line : {0, 64, 128, 192}) {
      __builtin_prefetch(unread_.data() + std::min(line, unread_.size()));
    }
    return chain;
  }

 private:
  std::span<const uint8_t> Take(size_t size, std::vector<uint8_t>& spare) {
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

// Draws without replacement from balls of many colours, in logarithmic time.
class Urn {
 public:
  explicit Urn(size_t colours) : leaves_(std::bit_ceil(colours)), sums_(2 * leaves_) {}

  void Add(size_t colour, uint64_t balls) {
    for (size_t node = leaves_ + colour; node > 0; node /= 2) sums_[node] += balls;
  }
  bool Empty() const { return sums_[1] == 0; }

  size_t Draw(Random& random) {
    uint64_t ball = random.Below(sums_[1]--);
    size_t node = 1;
    while (node < leaves_) {
      const uint64_t left = sums_[2 * node];
      const uint64_t go_right = ball >= left;  // A coin toss, so it must not be a branch.
      ball -= left & -go_right;
      node = 2 * node + go_right;
      --sums_[node];
    }
    return node - leaves_;
  }

 private:
  size_t leaves_;
  std::vector<uint64_t> sums_;  // A binary tree: node n has the children 2n and 2n + 1.
};

}  // namespace

uint64_t ShuffledRuns::DiskSpaceFor(uint64_t bytes) {
  return bytes + bytes / kChainHeaderBytes * kLengthBytes;
}

uint64_t ShuffledRuns::MostRuns(uint64_t memory_bytes) {
  return memory_bytes / (kSmallestReadBytes + kBookkeepingPerRun);
}

void ShuffledRuns::Add(const ChainBatch& batch, int threads) {
  const uint64_t begin = runs_.empty() ? 0 : runs_.back().end;
  uint64_t end = begin;
  const auto write = [&](std::span<const uint8_t> piece) {
    file_.WriteAt(end, piece.data(), piece.size());
    end += piece.size();
  };
  batch.Write(kLengthBytes, {write, threads});
  runs_.push_back({begin, end, batch.chains()});
}

void ShuffledRuns::Merge(uint64_t memory_bytes, Random random, const PieceSink& sink) const {
  const size_t read_bytes =
      std::min(kLargestReadBytes, memory_bytes / count() - kBookkeepingPerRun);
  std::vector<uint8_t> buffers(count() * read_bytes);
  std::vector<RunReader> readers;
  readers.reserve(count());
  Urn urn(count());
  for (size_t i = 0; i < count(); ++i) {
    readers.emplace_back(file_, runs_[i].begin, runs_[i].end,
                         std::span(buffers).subspan(i * read_bytes, read_bytes));
    urn.Add(i, runs_[i].chains);
  }
  std::vector<uint8_t> spare;
  const auto fill = [&](ChainPiece& piece, std::unique_lock<std::mutex>& /*lock*/) {
    while (!urn.Empty() && !ChainPiece::IsFull(piece.bytes().size())) {
      const std::span<const uint8_t> chain = readers[urn.Draw(random)].NextChain(spare);
      piece.Append(chain.data(), chain.size());
    }
  };
  WritePieces(fill, sink);
}

}  // namespace hone::binpack
