// A file of positions opened for reading in any order, in segments of about a mebibyte. Of a
// binpack that is a usual chunk, a run of small chunks, or a slice of a huge one, so memory does
// not depend on the size of the chunks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/ranks.h"
#include "binpack/chunk.h"
#include "io/reread_file.h"

namespace hone::binpack {

class DataFile {
 public:
  // Takes the binary formats, and checks the framing of every chunk. Input that cannot seek is
  // copied to a temporary file. The Outline of another rank's scan saves that check.
  explicit DataFile(const std::string& name, std::span<const uint64_t> outline = {});
  ~DataFile();

  const std::string& name() const { return file_.name(); }
  Format format() const { return format_; }
  uint64_t bytes() const { return starts_.back(); }
  size_t segments() const { return starts_.size() - 1; }
  uint64_t SegmentBytes(size_t segment) const { return starts_[segment + 1] - starts_[segment]; }

  // Visits each run of chains in the segment; `visit` must not read another. Any number of threads
  // may call these two.
  void ReadSegment(size_t segment, FunctionRef<void(const ChunkView&)> visit) const;
  ChunkView ReadBytes(uint64_t offset, uint64_t size, std::vector<uint8_t>& buffer) const;

  // A hash of the size, the segments' places and the content: all of it, or about `budget` bytes
  // from all over the file.
  uint64_t Fingerprint(uint64_t budget) const;
  // Where the segments start, with a huge chunk as one, and then the size of the file.
  std::vector<uint64_t> Outline() const;

 private:
  struct HugeChunk;

  void IndexChunks(uint64_t size);
  void IndexOutline(std::span<const uint64_t> outline);
  void IndexRecords(uint64_t size);
  uint64_t FirstRecord(size_t segment) const;
  void AddHugeChunk(ChunkLocation chunk);
  uint64_t FirstChainOfSlice(HugeChunk& chunk, size_t slice) const;

  RereadFile file_;
  Format format_ = Format::kBinpack;
  std::vector<uint64_t> starts_;  // Of each segment, then the size of the file.
  std::map<size_t, std::unique_ptr<HugeChunk>> huge_chunks_;  // By their last segment.
};

// Collective. A scan is a small read for each chunk, which a shared disk should not get from every
// rank, so they divide the files.
std::vector<std::unique_ptr<DataFile>> OpenDataFiles(const std::vector<std::string>& names,
                                                     Ranks& ranks);

}  // namespace hone::binpack
