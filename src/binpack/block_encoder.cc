#include "binpack/block_encoder.h"

#include <algorithm>

#include "base/error.h"
#include "binpack/fixed_records.h"
#include "binpack/text_records.h"
#include "binpack/viri_games.h"
#include "chess/notation.h"

namespace hone::binpack {
namespace {

// A longer run is cut, counting from its start.
constexpr size_t kLongestRun = kMaxContinuations + 1;
constexpr size_t kMostRecordsAtOnce = 128;
constexpr size_t kPageBytes = size_t{512} << 10;

// More than the entries can take, with what the encoders overwrite.
size_t RoomFor(Format format, size_t entries) {
  return HasRuns(format) ? 64 + 4 * entries : kTextEntryRoom * entries;
}

}  // namespace

void EncodedEntries::Add(std::span<const Entry> entries) {
  const size_t most = HasRuns(format_) ? kLongestRun : kMostRecordsAtOnce;
  for (size_t done = 0; done < entries.size(); done += most)
    AddPart(entries.subspan(done, std::min(most, entries.size() - done)));
}

EncodedEntries::Page& EncodedEntries::PageWithRoom(size_t bytes) {
  if (!pages_.empty() && pages_[current_page_].size + bytes > kPageBytes) ++current_page_;
  if (current_page_ == pages_.size())
    pages_.emplace_back().data = std::make_unique_for_overwrite<uint8_t[]>(kPageBytes);
  return pages_[current_page_];
}

void EncodedEntries::AddPart(std::span<const Entry> entries) {
  Page& page = PageWithRoom(RoomFor(format_, entries.size()));
  uint8_t* const begin = &page.data[page.size];
  uint8_t* end = begin;
  if (format_ == Format::kBinpack) {
    EncodeChain(entries);
    end = std::ranges::copy(chain_.bytes(), begin).out;
    page.chain_ends.push_back(end - page.data.get());
  }
  if (format_ == Format::kViri) end = EncodeViriGame(entries, begin);
  if (format_ == Format::kBin) end = EncodeBin(entries, begin);
  if (format_ == Format::kBullet) end = EncodeBullet(entries, begin);
  if (format_ == Format::kPlain) end = EncodePlain(entries, begin);
  if (format_ == Format::kBulletText) end = EncodeBulletText(entries, begin);
  page.size += end - begin;
  bytes_ += end - begin;
}

void EncodedEntries::EncodeChain(std::span<const Entry> entries) {
  chain_.Clear();
  try {
    chain_.AddRun(entries);
  } catch (const Error& error) {
    Fail("the entry {}: {}", chess::ToFen(entries[0].position, entries[0].ply / 2 + 1),
         error.what());
  }
}

void EncodedEntries::MoveTo(Output& output, Writer& chunks) {
  for (size_t i = 0; i <= current_page_ && i < pages_.size(); ++i) {
    Page& page = pages_[i];
    if (format_ != Format::kBinpack) output.Write(page.data.get(), page.size);
    uint32_t begin = 0;
    for (const uint32_t end : page.chain_ends) {
      chunks.WriteChain({&page.data[begin], end - begin});
      begin = end;
    }
    page.size = 0;
    page.chain_ends.clear();
  }
  current_page_ = bytes_ = 0;
}

void JoinedOutput::AddRun(std::span<const Entry> run) {
  if (!run.empty() && !open_run_.empty() && !Follows(open_run_.back(), run.front())) EndRun();
  while (!run.empty()) {
    if (open_run_.size() == kLongestRun) EndRun();
    const auto part = run.first(std::min(run.size(), kLongestRun - open_run_.size()));
    open_run_.insert(open_run_.end(), part.begin(), part.end());
    run = run.subspan(part.size());
  }
}

void JoinedOutput::Add(EncodedEntries& entries) {
  EndRun();
  entries.MoveTo(output_, chunks_);
}

void JoinedOutput::Finish() {
  EndRun();
  chunks_.Flush();
}

void JoinedOutput::EndRun() {
  ended_.Add(open_run_);
  open_run_.clear();
  ended_.MoveTo(output_, chunks_);
}

BlockEncoder::BlockEncoder(Format format) : has_runs_(HasRuns(format)), between_(format) {}

void BlockEncoder::Add(std::span<const Entry> entries) {
  if (!has_runs_) return between_.Add(entries);
  if (entries.empty()) return;
  if (!last_run_.empty() && !Follows(last_run_.back(), entries.front())) EndRun({});
  size_t start = 0;
  for (size_t i = 1; i < entries.size(); ++i) {
    if (Follows(entries[i - 1], entries[i])) continue;
    EndRun(entries.subspan(start, i - start));
    start = i;
  }
  last_run_.insert(last_run_.end(), entries.begin() + start, entries.end());
}

void BlockEncoder::EndRun(std::span<const Entry> end) {
  last_run_.insert(last_run_.end(), end.begin(), end.end());
  if (first_run_.empty()) return first_run_.swap(last_run_);
  between_.Add(last_run_);
  last_run_.clear();
}

void BlockEncoder::MoveTo(JoinedOutput& output) {
  output.AddRun(first_run_);
  if (!has_runs_ || !first_run_.empty()) output.Add(between_);
  output.AddRun(last_run_);
  first_run_.clear();
  last_run_.clear();
}

}  // namespace hone::binpack
