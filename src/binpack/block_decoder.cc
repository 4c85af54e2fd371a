#include "binpack/block_decoder.h"

#include <array>

#include "base/format.h"
#include "binpack/fixed_records.h"
#include "binpack/legal_chain.h"
#include "binpack/pgn_entries.h"
#include "binpack/text_records.h"
#include "binpack/viri_games.h"

namespace hone::binpack {
namespace {

constexpr size_t kBatchEntries = 128;

// Calls next(previous entry, entry to fill) until it returns false.
template <class Next>
void DecodeInBatches(EntryConsumer consume, const Next& next) {
  std::array<Entry, 1 + kBatchEntries> batch;
  for (size_t size = kBatchEntries; size == kBatchEntries; consume({&batch[1], size})) {
    for (size = 0; size < kBatchEntries && next(batch[size], batch[size + 1]);) ++size;
    batch[0] = batch[size];
  }
}

void DecodeChains(const ChunkView& chunk, EntryConsumer consume) {
  std::vector<Entry> entries;
  for (ChunkDecoder decoder(chunk); !decoder.Done();) {
    const Entry stem = decoder.PeekStem();
    entries.resize(std::max<size_t>(entries.size(), decoder.NextChainEntries()));
    Entry* end = entries.data();
    DecodeLegalChain(chunk, decoder, stem, [&](const Entry& entry) { entry.CopyFieldsTo(*end++); });
    consume({entries.data(), end});
  }
}

void DecodeFixed(const ChunkView& records, EntryConsumer consume) {
  const size_t size = RecordBytes(records.format);
  size_t at = 0;
  DecodeInBatches(consume, [&](const Entry& previous, Entry& entry) {
    if (at + size > records.payload.size()) return false;
    DecodeRecord(records, at, previous, entry);
    // Training need not pay for this check, but the readers of other formats make it.
    if (records.format == Format::kBullet && entry.position.OpponentInCheck()) {
      FailAtOffset(records.file, records.offset + at, "a bulletformat record",
                   "the side that is not to move in check");
    }
    at += size;
    return true;
  });
  RequireWholeRecords(records.format, records.file, records.offset + records.payload.size());
}

void DecodeText(const InputBlock& block, EntryConsumer consume) {
  TextDecoder decoder(block.view.format, TextOf(block.view.payload), block.view.file,
                      block.first_line);
  DecodeInBatches(consume, [&](const Entry&, Entry& entry) { return decoder.Next(entry); });
}

void DecodeViri(const ChunkView& games, EntryConsumer consume, LeftOut& left_out) {
  std::vector<Entry> entries;
  for (size_t at = 0; at < games.payload.size(); entries.clear()) {
    const ViriGame game = DecodeViriGame(games, at, entries);
    at += game.bytes;
    left_out.chess960_castlings += game.castlings_left_out;
    consume(entries);
  }
}

void DecodePgn(const InputBlock& block, const chess::ScoreUnits& units, EntryConsumer consume,
               LeftOut& left_out) {
  std::vector<Entry> entries;
  for (const chess::PgnText& game : block.games) {
    entries.clear();
    const std::optional<chess::PgnProblem> problem = AppendPgnEntries(game, units, entries);
    consume(entries);
    if (!problem) continue;
    LeftOut::Games& games = left_out.games[problem->kind];
    if (games.count++ > 0) continue;
    games.first = fmt::format("line {}{}{}", problem->line, problem->detail.empty() ? "" : ": ",
                              problem->detail);
  }
}

}  // namespace

LeftOut& LeftOut::operator+=(const LeftOut& later) {
  chess960_castlings += later.chess960_castlings;
  for (const auto& [kind, more] : later.games) {
    const auto [known, is_new] = games.emplace(kind, more);
    if (!is_new) known->second.count += more.count;
  }
  return *this;
}

LeftOut DecodeBlock(const InputBlock& block, const chess::ScoreUnits& units,
                    EntryConsumer consume) {
  LeftOut left_out;
  switch (block.view.format) {
    case Format::kBinpack:
      DecodeChains(block.view, consume);
      break;
    case Format::kBin:
    case Format::kBullet:
      DecodeFixed(block.view, consume);
      break;
    case Format::kPlain:
    case Format::kBulletText:
      DecodeText(block, consume);
      break;
    case Format::kViri:
      DecodeViri(block.view, consume, left_out);
      break;
    case Format::kPgn:
      DecodePgn(block, units, consume, left_out);
      break;
  }
  return left_out;
}

}  // namespace hone::binpack
