#include "binpack/data_file.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/hash.h"
#include "base/threads.h"
#include "binpack/decoder.h"
#include "binpack/fixed_records.h"
#include "binpack/viri_games.h"
#include "io/input.h"
#include "io/shared_input.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kSegmentBytes = kUsualPayloadBytes;
constexpr uint64_t kMostChainBytes = kChainHeaderBytes + 4 * kMaxContinuations;

bool IsHuge(ChunkLocation chunk) { return chunk.size > 2 * kSegmentBytes; }

// Collective. The outlines of the files that each rank scanned, by the files' numbers.
std::vector<std::vector<uint64_t>> TradeOutlines(std::span<const std::unique_ptr<DataFile>> files,
                                                 Ranks& ranks) {
  std::vector<uint64_t> words;
  for (size_t file = ranks.rank(); file < files.size(); file += ranks.size()) {
    const std::vector<uint64_t> outline = files[file]->Outline();
    words.push_back(outline.size());
    words.insert(words.end(), outline.begin(), outline.end());
  }
  const std::vector<std::string> messages =
      ranks.Gather({reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)});
  std::vector<std::string_view> unread(messages.begin(), messages.end());
  std::vector<std::vector<uint64_t>> outlines(files.size());
  for (size_t file = 0; file < files.size(); ++file) {
    const auto read = [&rest = unread[file % ranks.size()]](uint64_t* into, size_t count) {
      rest.remove_prefix(rest.copy(reinterpret_cast<char*>(into), count * sizeof(uint64_t)));
    };
    uint64_t size = 0;
    read(&size, 1);
    outlines[file].resize(size);
    read(outlines[file].data(), size);
  }
  return outlines;
}

}  // namespace

// A slice holds the chains that start in its segment. Where the first one starts is only known by
// replaying the chunk, which is done once, and only as far as needed.
struct DataFile::HugeChunk {
  size_t first_segment = 0;
  uint64_t end = 0;
  std::mutex mutex;
  std::vector<uint64_t> first_chains;
};

DataFile::DataFile(const std::string& name, std::span<const uint64_t> outline) : file_(name) {
  const uint64_t size = file_.size();
  std::vector<uint8_t> buffer;
  const ChunkView head = ReadBytes(0, std::min(size, kTellingBytes), buffer);
  format_ = IdentifyFormat(file_.name(), TextOf(head.payload), FormatOfName(name));
  if (FactsOf(format_).is_text) {
    Fail("{}: expected a binary format, found {}, which binpack-convert turns into a binpack",
         file_.name(), FactsOf(format_).name);
  }
  if (!outline.empty() && outline.back() != size) {
    Fail("{}: expected {} bytes, as on another rank, found {}", name, outline.back(), size);
  }
  if (format_ == Format::kBinpack) {
    outline.empty() ? IndexChunks(size) : IndexOutline(outline);
  } else {
    IndexRecords(size);
  }
  starts_.push_back(size);
}

DataFile::~DataFile() = default;

void DataFile::IndexChunks(uint64_t size) {
  const uint64_t most_joined = std::min(kSegmentBytes, size / 16);
  bool can_join = false;
  const auto add = [&](ChunkLocation chunk) {
    const bool huge = IsHuge(chunk);
    if (huge) {
      AddHugeChunk(chunk);
    } else if (!can_join || chunk.offset + chunk.size - starts_.back() > most_joined) {
      starts_.push_back(chunk.offset);
    }
    can_join = !huge;
  };
  file_.Use([&](const File& file) { ForEachChunkLocation(file, add); });
}

void DataFile::IndexOutline(std::span<const uint64_t> outline) {
  for (size_t i = 0; i + 1 < outline.size(); ++i) {
    const ChunkLocation run = {outline[i], outline[i + 1] - outline[i]};
    IsHuge(run) ? AddHugeChunk(run) : starts_.push_back(run.offset);
  }
}

void DataFile::IndexRecords(uint64_t size) {
  uint64_t step = kViriWordBytes;
  if (format_ == Format::kViri) {
    uint32_t last_word = 1;
    if (size % step == 0) file_.ReadAt(size - step, &last_word, step);
    if (last_word != 0) {
      FailAtOffset(name(), size, "a viriformat game that ends with four zero bytes",
                   "the end of the file: it is truncated");
    }
  } else {
    RequireWholeRecords(format_, name(), size);
    step = RecordBytes(format_);
  }
  const uint64_t segments = std::max<uint64_t>(1, size / kSegmentBytes);
  for (uint64_t i = 0; i < segments; ++i) starts_.push_back(size / step * i / segments * step);
}

// A viriformat segment holds the games that start in it. A damaged game is passed over here, which
// makes it a part of the segment before, whose reader reports it.
uint64_t DataFile::FirstRecord(size_t segment) const {
  if (format_ != Format::kViri || segment == 0 || segment == segments()) return starts_[segment];
  const uint64_t from = starts_[segment] - kViriWordBytes;
  std::vector<uint8_t> buffer;
  for (uint64_t window = 4096; window <= 4 * kMostViriGameBytes; window *= 8) {
    const ChunkView words = ReadBytes(from, std::min(window, bytes() - from), buffer);
    if (const std::optional<size_t> game = FindViriGame(words.payload)) return from + *game;
    if (from + window >= bytes()) return bytes();
  }
  return starts_[segment];
}

void DataFile::AddHugeChunk(ChunkLocation chunk) {
  auto huge = std::make_unique<HugeChunk>();
  huge->first_segment = starts_.size();
  huge->end = chunk.offset + chunk.size;
  huge->first_chains = {chunk.offset + kChunkHeaderBytes};
  const uint64_t slices = chunk.size / kSegmentBytes;
  for (uint64_t i = 0; i < slices; ++i) starts_.push_back(chunk.offset + chunk.size * i / slices);
  huge_chunks_[starts_.size() - 1] = std::move(huge);
}

uint64_t DataFile::FirstChainOfSlice(HugeChunk& chunk, size_t slice) const {
  const std::lock_guard lock(chunk.mutex);
  std::vector<uint8_t> buffer;
  while (chunk.first_chains.size() <= slice) {
    const uint64_t from = chunk.first_chains.back();
    const uint64_t boundary = starts_[chunk.first_segment + chunk.first_chains.size()];
    ChunkDecoder decoder(
        ReadBytes(from, std::min(boundary + kMostChainBytes, chunk.end) - from, buffer));
    while (from + decoder.next_chain() < boundary) decoder.SkipChain();
    chunk.first_chains.push_back(from + decoder.next_chain());
  }
  return chunk.first_chains[slice];
}

void DataFile::ReadSegment(size_t segment, FunctionRef<void(const ChunkView&)> visit) const {
  // Kept by the thread, since fresh pages for each segment would cost more than reading it.
  thread_local std::vector<uint8_t> buffer;
  if (format_ != Format::kBinpack) {
    const uint64_t begin = FirstRecord(segment);
    return visit(ReadBytes(begin, FirstRecord(segment + 1) - begin, buffer));
  }
  const auto huge = huge_chunks_.lower_bound(segment);
  if (huge != huge_chunks_.end() && huge->second->first_segment <= segment) {
    HugeChunk& chunk = *huge->second;
    const size_t slice = segment - chunk.first_segment;
    const uint64_t begin = FirstChainOfSlice(chunk, slice);
    const uint64_t end = segment == huge->first ? chunk.end : FirstChainOfSlice(chunk, slice + 1);
    return visit(ReadBytes(begin, end - begin, buffer));
  }
  std::span<const uint8_t> rest =
      ReadBytes(starts_[segment], SegmentBytes(segment), buffer).payload;
  while (!rest.empty()) {
    const uint64_t offset = starts_[segment + 1] - rest.size();
    const uint32_t size = ParseChunkHeader(rest, name(), offset);
    rest = rest.subspan(kChunkHeaderBytes);
    if (size > rest.size())
      FailAtOffset(name(), offset, "the chunk that was here", "that the file has changed");
    visit({rest.first(size), name(), offset + kChunkHeaderBytes});
    rest = rest.subspan(size);
  }
}

ChunkView DataFile::ReadBytes(uint64_t offset, uint64_t size, std::vector<uint8_t>& buffer) const {
  buffer.resize(size);
  file_.ReadAt(offset, buffer.data(), size);
  return {buffer, name(), offset, format_};
}

uint64_t DataFile::Fingerprint(uint64_t budget) const {
  const uint64_t probe_bytes = std::min<uint64_t>(bytes(), 1 << 16);
  const uint64_t probes = std::min(bytes(), budget) / probe_bytes + 2;
  uint64_t hash = HashBytes(starts_.data(), starts_.size() * sizeof(uint64_t));
  std::vector<uint8_t> buffer;
  for (uint64_t probe = 0; probe < probes; ++probe) {
    ReadBytes((bytes() - probe_bytes) * probe / (probes - 1), probe_bytes, buffer);
    hash = HashBytes(buffer.data(), buffer.size(), hash);
  }
  return hash;
}

std::vector<uint64_t> DataFile::Outline() const {
  std::vector<uint64_t> outline;
  auto next = starts_.begin();
  for (const auto& [last_segment, huge] : huge_chunks_) {
    outline.insert(outline.end(), next, starts_.begin() + huge->first_segment + 1);
    next = starts_.begin() + last_segment + 1;
  }
  outline.insert(outline.end(), next, starts_.end());
  return outline;
}

std::vector<std::unique_ptr<DataFile>> OpenDataFiles(const std::vector<std::string>& names,
                                                     Ranks& ranks) {
  for (const std::string& name : names) CheckEveryRankCanRead(name, ranks);
  std::vector<std::unique_ptr<DataFile>> files(names.size());
  ParallelFor(std::ssize(names), [&](int64_t i) {
    // What is not a plain file is copied by every rank, and its scan is local.
    if (i % ranks.size() == ranks.rank() || !IsPlainFileName(names[i]))
      files[i] = std::make_unique<DataFile>(names[i]);
  });
  const std::vector<std::vector<uint64_t>> outlines = TradeOutlines(files, ranks);
  ParallelFor(std::ssize(names), [&](int64_t i) {
    if (!files[i]) files[i] = std::make_unique<DataFile>(names[i], outlines[i]);
  });
  return files;
}

}  // namespace hone::binpack
