#include "binpack/chunk_stream.h"

#include <algorithm>
#include <exception>
#include <mutex>

#include "base/error.h"
#include "base/progress.h"
#include "base/threads.h"
#include "binpack/game_decoder.h"
#include "binpack/turns.h"

namespace hone::binpack {
namespace {

constexpr size_t kStreamHeadBytes = 8 << 20;
constexpr size_t kMostHeadSlices = 1 << 16;

}  // namespace

ChunkStream::ChunkStream(const std::string& name, bool salvage) {
  if (salvage) {
    salvager_.emplace(name);
  } else {
    reader_.emplace(name);
  }
}

std::vector<ChunkView> ChunkStream::Head() {
  std::vector<ChunkView> views;
  for (size_t bytes = 0; bytes < kStreamHeadBytes && views.size() < kMostHeadSlices;) {
    Slice slice;
    if (!Read(slice)) break;
    if (slice.unchecked && !IsSound(slice.view)) Drop(slice);
    slice.unchecked = false;
    bytes += slice.buffer.capacity();
    views.push_back(slice.view);
    head_.push_back(std::move(slice));
  }
  return views;
}

void ChunkStream::ForEach(int most_threads, FunctionRef<void(const ChunkView&, TakeTurn)> work) {
  Progress progress("bytes", static_cast<double>(input().size().value_or(0)));
  Turns turns;
  std::mutex mutex;
  uint64_t slices = 0;
  // Threads take turns to read a slice, and work on it while the others read.
  ParallelFor(std::min(ThreadCount(), most_threads), [&](int64_t) {
    Slice slice;
    for (std::unique_lock lock(mutex); !turns.error(); lock.lock()) {
      const uint64_t number = slices++;
      try {
        if (!Next(slice)) break;
        progress.Update(static_cast<double>(input().offset()));
        lock.unlock();
        int turn = 0;
        const auto take_turn = [&](FunctionRef<void()> step) { turns.Take(number, turn++, step); };
        try {
          work(slice.view, take_turn);
        } catch (const Error&) {
          if (!slice.unchecked || IsSound(slice.view)) throw;
          lock.lock();
          Drop(slice);
          lock.unlock();
          work(slice.view, take_turn);
        }
      } catch (...) {
        turns.Fail(number);
        break;
      }
    }
  });
  if (turns.error()) std::rethrow_exception(turns.error());
}

bool ChunkStream::Next(Slice& slice) {
  if (head_.empty()) return Read(slice);
  slice = std::move(head_.front());
  head_.pop_front();
  return true;
}

bool ChunkStream::Read(Slice& slice) {
  if (huge_rest_.payload.empty()) {
    huge_buffer_ = std::vector<uint8_t>();
    ended_ = ended_ ||
             !(salvager_ ? salvager_->Next(slice.view) : reader_->Next(slice.buffer, slice.view));
    if (ended_) return false;
    ++chunks_;
    good_bytes_ += kChunkHeaderBytes + slice.view.payload.size();
    if (slice.view.payload.size() <= kLargestUsualPayloadBytes) {
      slice.unchecked = salvager_.has_value();
      if (salvager_) slice.buffer.assign(slice.view.payload.begin(), slice.view.payload.end());
      slice.view.payload = slice.buffer;
      return true;
    }
    huge_rest_ = slice.view;
    huge_buffer_.swap(slice.buffer);
  }
  CutFromHugeChunk(slice);
  return true;
}

void ChunkStream::CutFromHugeChunk(Slice& slice) {
  GameDecoder games(huge_rest_);
  while (!games.Done() && games.next_game() < kUsualPayloadBytes) games.SkipGame();
  const size_t size = games.next_game();
  slice.buffer.assign(huge_rest_.payload.begin(), huge_rest_.payload.begin() + size);
  slice.view = {slice.buffer, huge_rest_.file, huge_rest_.offset};
  slice.unchecked = false;
  huge_rest_.payload = huge_rest_.payload.subspan(size);
  huge_rest_.offset += size;
}

void ChunkStream::Drop(Slice& slice) {
  --chunks_;
  good_bytes_ -= kChunkHeaderBytes + slice.view.payload.size();
  slice.view.payload = {};
}

}  // namespace hone::binpack
