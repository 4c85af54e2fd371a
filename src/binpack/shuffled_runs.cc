#include "binpack/shuffled_runs.h"

#include <immintrin.h>

#include <algorithm>
#include <array>

#include "base/round_up.h"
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

// Draws without replacement from balls of many colours, in logarithmic time.
class Urn {
 public:
  explicit Urn(size_t colours) {
    for (size_t level = 1; level * kBranches < colours; level *= kBranches) first_leaf_ += level;
    nodes_.resize(first_leaf_ + DivideUp(colours, kBranches));
    first_leaf_ = kBranches * first_leaf_ + 1;
  }

  void Add(size_t colour, uint64_t balls) {
    balls_ += balls;
    for (size_t child = first_leaf_ + colour; child > 0; child = (child - 1) / kBranches) {
      for (size_t branch = (child - 1) % kBranches; branch < kBranches; ++branch)
        nodes_[(child - 1) / kBranches].ends[branch] += balls;
    }
  }

  // As many as fit and are left. In a loop of their own, the draws overlap.
  std::span<const size_t> DrawSome(Random& random, std::span<size_t> room) {
    const std::span<size_t> colours = room.first(std::min<uint64_t>(room.size(), balls_));
    Random draws = random;
    uint64_t balls = balls_;
    for (size_t& colour : colours) colour = Remove(draws.Below(balls--));
    random = draws;
    balls_ = balls;
    return colours;
  }

 private:
  static constexpr size_t kBranches = 8;

  struct alignas(64) Node {
    // Returns the branch that held the ball.
    size_t Remove(uint64_t ball) {
      const auto half = [&](size_t first) {
        auto* const some = reinterpret_cast<__m256i*>(&ends[first]);
        const __m256i beyond =
            _mm256_cmpgt_epi64(*some, _mm256_set1_epi64x(static_cast<int64_t>(ball)));
        *some += beyond;
        return _mm256_movemask_pd(_mm256_castsi256_pd(beyond));
      };
      return __builtin_ctz(half(0) | half(4) << 4);
    }

    std::array<uint64_t, kBranches> ends = {};  // The balls in each branch and those before it.
  };

  size_t Remove(uint64_t ball) {
    size_t index = 0;
    while (index < first_leaf_) {
      Node& node = nodes_[index];
      const size_t branch = node.Remove(ball);
      ball -= node.ends[(branch - 1) % kBranches] & -static_cast<uint64_t>(branch > 0);
      index = kBranches * index + 1 + branch;
    }
    return index - first_leaf_;
  }

  // A tree in which the children of n start at 8n + 1. The leaves are the colours.
  std::vector<Node> nodes_;
  size_t first_leaf_ = 0;
  uint64_t balls_ = 0;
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
  std::array<size_t, 256> draws;
  std::span<const size_t> drawn;
  const auto fill = [&](ChainPiece& piece, std::unique_lock<std::mutex>& /*lock*/) {
    while (!ChainPiece::IsFull(piece.bytes().size())) {
      if (drawn.empty()) drawn = urn.DrawSome(random, draws);
      if (drawn.empty()) break;
      piece.Append(readers[drawn.front()].NextChain(spare));
      drawn = drawn.subspan(1);
    }
  };
  WritePieces(fill, sink);
}

}  // namespace hone::binpack
