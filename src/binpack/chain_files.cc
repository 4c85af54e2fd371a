#include "binpack/chain_files.h"

#include "base/error.h"
#include "base/log.h"
#include "binpack/decoder.h"

namespace hone::binpack {

ChainFileReader::ChainFileReader(const std::string& name) : blocks_(name, std::nullopt) {
  if (format() == Format::kPgn)
    Fail("{}: expected positions, found PGN, which binpack-convert turns into them",
         input().name());
}

bool ChainFileReader::Next(std::vector<uint8_t>& buffer, ChunkView& chunk) {
  if (!encodes_) {
    block_.buffer.swap(buffer);
    const bool found = blocks_.Next(block_);
    block_.buffer.swap(buffer);
    chunk = block_.view;
    buffer.resize(chunk.payload.size());
    return found;
  }
  if (!blocks_.Next(block_)) {
    if (left_out_.chess960_castlings > 0)
      Log("left out {} entries whose move is a castling of Chess960", left_out_.chess960_castlings);
    return false;
  }
  encoder_.Clear();
  const chess::ScoreUnits unused(chess::ScoreUnits::kUsualPawn);
  left_out_ += DecodeBlock(block_, unused, [&](std::span<Entry> entries) {
    for (const Entry& entry : entries) encoder_.Add(entry);
  });
  buffer.assign(encoder_.bytes().begin(), encoder_.bytes().end());
  chunk = {buffer, input().name(), encoded_bytes_};
  encoded_bytes_ += buffer.size();
  return true;
}

void RequireNameFor(Format format, const Output& output) {
  const std::string& name = output.name();
  if (name.starts_with('|') || FormatOfName(name).value_or(format) == format) return;
  FailUsage(
      "{}: expected a name for {}, which is what it would hold; binpack-convert changes the format",
      name, FactsOf(format).name);
}

ChainFileWriter::ChainFileWriter(Output& output, Format format, size_t payload_bytes)
    : format_(format), chunks_(output, payload_bytes), encoder_(format), records_(format, output) {
  RequireNameFor(format, output);
}

void ChainFileWriter::Write(std::span<const uint8_t> chains) {
  if (format_ == Format::kBinpack) return chunks_.WriteChain(chains);
  entries_.clear();
  for (ChunkDecoder decoder({chains, {}}); !decoder.Done();)
    decoder.DecodeChain([&](const Entry& entry) { entries_.push_back(entry); });
  encoder_.Add(entries_);
  encoder_.MoveTo(records_);
}

void ChainFileWriter::Finish() {
  format_ == Format::kBinpack ? chunks_.Flush() : records_.Finish();
}

}  // namespace hone::binpack
