// Encodes the blocks of a conversion on several threads, into the bytes that one would write.
//
// Binpack and viriformat store runs of entries that follow from each other, and a run may span
// blocks. So a BlockEncoder leaves the first and the last run of a block as entries, and the one
// JoinedOutput joins those to their neighbours'.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "binpack/encoder.h"
#include "binpack/entry.h"
#include "binpack/position_format.h"
#include "binpack/writer.h"
#include "io/output.h"

namespace hone::binpack {

inline bool HasRuns(Format format) { return format == Format::kBinpack || format == Format::kViri; }

class EncodedEntries {
 public:
  explicit EncodedEntries(Format format) : format_(format) {}

  // For a format of runs, the entries must be a whole run.
  void Add(std::span<const Entry> entries);
  // Writes all and forgets it. A binpack goes through `chunks`.
  void MoveTo(Output& output, Writer& chunks);

  size_t bytes() const { return bytes_; }

 private:
  // Bytes lie in pages, so that growing neither copies them nor doubles the memory.
  struct Page {
    std::unique_ptr<uint8_t[]> data;
    size_t size = 0;
    std::vector<uint32_t> chain_ends;
  };

  Page& PageWithRoom(size_t bytes);
  void AddPart(std::span<const Entry> entries);
  void EncodeChain(std::span<const Entry> entries);

  Format format_;
  std::vector<Page> pages_;
  size_t current_page_ = 0;
  size_t bytes_ = 0;
  ChainEncoder chain_;
};

class JoinedOutput {
 public:
  JoinedOutput(Format format, Output& output) : output_(output), chunks_(output), ended_(format) {}

  // `run` may continue the open run, and is then the open run's end.
  void AddRun(std::span<const Entry> run);
  // Also ends the open run.
  void Add(EncodedEntries& entries);
  void Finish();

 private:
  void EndRun();

  Output& output_;
  Writer chunks_;
  std::vector<Entry> open_run_;
  EncodedEntries ended_;
};

class BlockEncoder {
 public:
  explicit BlockEncoder(Format format);

  // Each move must be legal or none, and not none for viriformat.
  void Add(std::span<const Entry> entries);
  // Once all earlier entries have gone to `output`.
  void MoveTo(JoinedOutput& output);

  size_t pending_bytes() const {
    return between_.bytes() + (first_run_.size() + last_run_.size()) * sizeof(Entry);
  }

 private:
  // `end` completes the last run.
  void EndRun(std::span<const Entry> end);

  bool has_runs_;
  std::vector<Entry> first_run_;  // Empty until it has ended.
  EncodedEntries between_;
  std::vector<Entry> last_run_;
};

}  // namespace hone::binpack
