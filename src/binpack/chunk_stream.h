// Works through a file from front to back on several threads, in bounded memory. The unit is a
// slice: a usual chunk, or about a mebibyte of whole games from a huge one.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "binpack/chain_files.h"
#include "binpack/salvage.h"

namespace hone::binpack {

// Runs a step after the same step of every earlier slice, and before that of any later one. The
// work on each slice must take the same number of turns.
using TakeTurn = FunctionRef<void(FunctionRef<void()> step)>;

class ChunkStream {
 public:
  // With `salvage`, whatever is damaged is passed over with a warning.
  explicit ChunkStream(const std::string& name, bool salvage = false);

  // The first 8 MiB or so, which ForEach() will still visit. Valid until then.
  std::vector<ChunkView> Head();
  // After Head(): whether that was all.
  bool ended() const { return ended_; }

  // Throws the error of the earliest slice that has one. To salvage, `work` must fail before its
  // first turn on a slice that is not sound, and is then given an empty one.
  void ForEach(int most_threads, FunctionRef<void(const ChunkView&, TakeTurn)> work);

  const Input& input() const { return salvager_ ? salvager_->input() : reader_->input(); }
  // Of the file. Slices are those of a binpack, until StopEncoding().
  Format format() const { return salvager_ ? Format::kBinpack : reader_->format(); }
  void StopEncoding() { reader_->StopEncoding(); }
  // After ForEach(), of a binpack: the good chunks, and the bytes that are in none.
  uint64_t chunks() const { return chunks_; }
  uint64_t lost_bytes() const { return input().offset() - good_bytes_; }

 private:
  struct Slice {
    ChunkView view;
    std::vector<uint8_t> buffer;
    bool unchecked = false;  // From a damaged file.
  };

  bool Read(Slice& slice);
  void CutFromHugeChunk(Slice& slice);
  bool Next(Slice& slice);
  // Empties a slice that was found not to be sound.
  void Drop(Slice& slice);

  std::optional<ChainFileReader> reader_;
  std::optional<ChunkSalvager> salvager_;
  bool ended_ = false;
  std::deque<Slice> head_;
  std::vector<uint8_t> huge_buffer_;
  ChunkView huge_rest_;
  uint64_t chunks_ = 0;
  uint64_t good_bytes_ = 0;
};

}  // namespace hone::binpack
