#include "binpack/statistics.h"

#include <algorithm>
#include <array>
#include <exception>
#include <mutex>
#include <vector>

#include "base/progress.h"
#include "base/threads.h"
#include "binpack/chunk.h"
#include "binpack/decoder.h"
#include "chess/moves.h"
#include "chess/notation.h"

namespace hone::binpack {
namespace {

constexpr size_t kBufferBudget = size_t{96} << 20;  // For all threads together.
constexpr int kMostThreads = 64;

// Replays the chain again, slowly, to name its first illegal move.
void RequireLegalMoves(const ChunkView& chain) {
  ForEachEntry(chain, [&](const Entry& entry) {
    if (entry.move == chess::Move() || chess::IsLegal(entry.position, entry.move)) return;
    FailAtOffset(
        chain.file, chain.offset, "legal moves in this chain",
        chess::ToUci(entry.move) + " in " + chess::ToFen(entry.position, entry.ply / 2 + 1));
  });
}

Statistics CountChunk(const ChunkView& chunk) {
  Statistics counts = {.bytes = kChunkHeaderBytes + chunk.payload.size(), .chunks = 1};
  std::array<uint64_t, 4> kinds{};
  for (ChunkDecoder decoder(chunk); !decoder.Done(); ++counts.chains) {
    const uint64_t offset = chunk.offset + decoder.next_chain();
    // An illegal move shows in the next position, unless it is castling or ends the chain.
    bool suspect = false;
    const auto check_in_full = [&](chess::Position position, chess::Move move) {
      suspect |= !chess::IsLegal(position, move);
    };
    const Chain chain = decoder.DecodeChain([&](const Entry& entry) {
      const bool in_check = entry.position.InCheck();
      counts.in_check += in_check;
      counts.in_check_or_capture += in_check | entry.position.LandsOnEnemy(entry.move);
      counts.skipped += entry.score == kSkippedScore;
      counts.score_sum += entry.score;
      suspect |= entry.position.OpponentInCheck();
      if (entry.move.kind != chess::MoveKind::kOrdinary) [[unlikely]] {
        ++kinds[static_cast<int>(entry.move.kind)];
        check_in_full(entry.position, entry.move);
      }
    });
    check_in_full(chain.last.position, chain.last.move);
    if (suspect) RequireLegalMoves({chain.bytes, chunk.file, offset});
    counts.entries += chain.entries;
  }
  counts.castlings = kinds[static_cast<int>(chess::MoveKind::kCastling)];
  counts.en_passants = kinds[static_cast<int>(chess::MoveKind::kEnPassant)];
  counts.promotions = kinds[static_cast<int>(chess::MoveKind::kPromotion)];
  return counts;
}

}  // namespace

Statistics& Statistics::operator+=(const Statistics& other) {
  bytes += other.bytes;
  chunks += other.chunks;
  chains += other.chains;
  entries += other.entries;
  castlings += other.castlings;
  en_passants += other.en_passants;
  promotions += other.promotions;
  skipped += other.skipped;
  in_check += other.in_check;
  in_check_or_capture += other.in_check_or_capture;
  score_sum += other.score_sum;
  return *this;
}

Statistics GatherStatistics(const std::string& name) {
  ChunkReader reader(name);
  Progress progress("bytes", static_cast<double>(reader.input().size().value_or(0)));
  Statistics total;
  std::mutex mutex;
  std::exception_ptr error;
  uint64_t error_offset = UINT64_MAX;

  // Threads take turns to read a chunk, and decode it while the others read.
  const int threads = std::min(ThreadCount(), kMostThreads);
  ParallelFor(threads, [&](int64_t) {
    std::vector<uint8_t> buffer;
    std::unique_lock lock(mutex);
    while (!error) {
      const uint64_t offset = reader.input().offset();
      try {
        ChunkView chunk;
        if (!reader.Next(buffer, chunk)) break;
        // A huge chunk keeps the lock, so that only one is ever in memory.
        const bool huge = buffer.size() > kBufferBudget / threads;
        if (!huge) lock.unlock();
        const Statistics counts = CountChunk(chunk);
        huge ? std::vector<uint8_t>().swap(buffer) : lock.lock();
        total += counts;
        progress.Update(static_cast<double>(total.bytes));
      } catch (...) {
        if (!lock.owns_lock()) lock.lock();
        if (offset < error_offset) error = std::current_exception();
        error_offset = std::min(error_offset, offset);
      }
    }
  });
  if (error) std::rethrow_exception(error);
  return total;
}

}  // namespace hone::binpack
