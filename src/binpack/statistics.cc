#include "binpack/statistics.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "binpack/chunk_stream.h"
#include "binpack/format_filters.h"
#include "binpack/game_reader.h"
#include "binpack/legal_chain.h"

namespace hone::binpack {
namespace {

constexpr int kMostThreads = 48;  // Each holds up to 2 MiB.
// Filters cost more than all the rest, so of a large file they see this part of every chunk.
constexpr uint64_t kSampledPart = 16;

template <bool kWithHistograms>
Statistics Count(const ChunkView& chunk) {
  Statistics counts;
  std::array<uint64_t, 4> kinds{};
  for (ChunkDecoder decoder(chunk); !decoder.Done(); ++counts.chains) {
    const Chain chain =
        DecodeLegalChain(chunk, decoder, decoder.PeekStem(), [&](const Entry& entry) {
          const bool in_check = entry.position.InCheck();
          counts.in_check += in_check;
          counts.in_check_or_capture += in_check | entry.position.LandsOnEnemy(entry.move);
          counts.skipped += entry.score == kSkippedScore;
          counts.score_sum += entry.score;
          if constexpr (kWithHistograms) counts.histograms.Add(entry);
          if (entry.move.kind != chess::MoveKind::kOrdinary) [[unlikely]]
            ++kinds[static_cast<int>(entry.move.kind)];
        });
    counts.entries += chain.entries;
    if constexpr (kWithHistograms) counts.histograms.AddChain(chain.last, chain.entries);
  }
  counts.castlings = kinds[static_cast<int>(chess::MoveKind::kCastling)];
  counts.en_passants = kinds[static_cast<int>(chess::MoveKind::kEnPassant)];
  counts.promotions = kinds[static_cast<int>(chess::MoveKind::kPromotion)];
  return counts;
}

VerdictCounts TryFilter(const Filter& filter, const ChunkView& chunk, bool whole) {
  GameReader reader(filter, kFixedDraws);
  reader.Read(
      chunk, [](const FilteredGame&) {},
      whole ? UINT64_MAX : chunk.offset + 1 + chunk.payload.size() / kSampledPart);
  VerdictCounts verdicts = reader.verdicts();
  for (uint64_t& count : verdicts.of) count *= whole ? 1 : kSampledPart;
  return verdicts;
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
  histograms += other.histograms;
  verdicts.resize(std::max(verdicts.size(), other.verdicts.size()));
  for (size_t i = 0; i < other.verdicts.size(); ++i) verdicts[i] += other.verdicts[i];
  return *this;
}

Statistics CountChunk(const ChunkView& chunk) { return Count<false>(chunk); }

Statistics GatherStatistics(const std::string& name, std::span<const FilterRules> filters) {
  ChunkStream stream(name);
  const std::vector<ChunkView> head = filters.empty() ? std::vector<ChunkView>() : stream.Head();
  const bool small = stream.ended();
  std::vector<Filter> fitted;
  fitted.reserve(filters.size());
  for (const FilterRules& rules : filters) {
    LogUnsupportedRules(stream.input().name(), stream.format(), rules);
    fitted.push_back(FitFilter(RulesFor(stream.format(), rules), head));
  }

  Statistics total;
  std::mutex mutex;
  stream.ForEach(kMostThreads, [&](const ChunkView& slice, TakeTurn) {
    Statistics counts = filters.empty() ? CountChunk(slice) : Count<true>(slice);
    for (const Filter& filter : fitted) counts.verdicts.push_back(TryFilter(filter, slice, small));
    const std::lock_guard lock(mutex);
    total += counts;
  });
  total.bytes = stream.input().offset();
  if (stream.format() == Format::kBinpack) total.chunks = stream.chunks();
  return total;
}

}  // namespace hone::binpack
