#include "binpack/file_filter.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/log.h"
#include "base/machine.h"
#include "binpack/chunk_stream.h"
#include "binpack/format_filters.h"
#include "binpack/game_decoder.h"
#include "binpack/game_reader.h"
#include "binpack/legal_chain.h"
#include "binpack/seen_positions.h"

namespace hone::binpack {
namespace {

constexpr int kMostThreads = 16;  // Each holds about 7 MiB.
constexpr uint64_t kLeastMemory = 1 << 20;
// A marked entry takes about 22 bits, so a longer run of them costs more than a chain's header.
constexpr ptrdiff_t kLongestMarkedRun = 11;

// A function of its own, so that all that its loop changes stays in registers.
template <bool kChecksMoves>
[[gnu::flatten, gnu::noinline]] Chain JudgeEntries(const ChunkView& slice, ChunkDecoder& decoder,
                                                   const Entry& stem, const Filter& filter,
                                                   Filter::GameState& game, Entry* entries,
                                                   Verdict* verdicts) {
  Filter::GameState state = game;
  const auto judge = [&](const Entry& entry) {
    entry.CopyFieldsTo(*entries++);
    *verdicts++ = filter.Judge(entry, state);
  };
  const Chain chain = kChecksMoves ? DecodeLegalChain(slice, decoder, stem, judge)
                                   : decoder.DecodeChain(stem, judge);
  game = state;
  return chain;
}

// One slice on its way through the filter.
class SliceFilter {
 public:
  SliceFilter(const ChunkView& slice, Format format, const FileFilterOptions& options)
      : slice_(slice),
        options_(options),
        longest_marked_run_(HasRuns(format) ? kLongestMarkedRun : 0) {}

  // Also encodes, unless duplicates are still to be dropped.
  void Judge(const Filter& filter, Random draws) {
    for (GameDecoder games(slice_); !games.Done();) {
      Filter::GameState state = {draws.Fork(games.file_offset())};
      const Chain game = games.DecodeGame([&](ChunkDecoder& decoder, const Entry& stem) {
        return JudgeChain(decoder, stem, filter, state);
      });
      if (options_.remove_duplicates) {
        waiting_.push_back({game.bytes, game.entries});
      } else {
        EndGame();
      }
    }
  }

  void DropDuplicates(SeenPositions& seen) {
    seen.ZeroRepeats(hashes_);
    duplicates_ = std::ranges::count(hashes_, 0);
    size_t next = 0;
    for (Verdict& fate : fates_) {
      if (fate == kKept && hashes_[next++] == 0) fate = kSkipped;
    }
    hashes_ = std::vector<uint64_t>();
  }

  // Decodes again those games that waited and have anything left.
  void EncodeWaiting() {
    const Verdict* fates = fates_.data();
    for (const WaitingGame& game : waiting_) {
      const Verdict* const end = fates + game.entries;
      for (ChunkDecoder decoder({game.bytes, slice_.file}); std::find(fates, end, kKept) != end;) {
        Entry* next = Room(decoder.NextChainEntries());
        const Chain chain =
            decoder.DecodeChain([&](const Entry& entry) { entry.CopyFieldsTo(*next++); });
        EncodeChain({entries_.data(), next}, fates);
        fates += chain.entries;
      }
      fates = end;
      EndGame();
    }
  }

  void Write(ChainFileWriter& writer, FileFilterSummary& summary) const {
    size_t start = 0;
    for (const size_t end : game_ends_) {
      writer.Write(encoder_.bytes().subspan(start, end - start));
      start = end;
    }
    summary.verdicts += verdicts_;
    summary.duplicates += duplicates_;
    summary.marked += marked_;
  }

 private:
  struct WaitingGame {
    std::span<const uint8_t> bytes;
    unsigned entries;
  };

  Entry* Room(size_t entries) {
    entries_.resize(std::max(entries_.size(), entries));
    return entries_.data();
  }

  Chain JudgeChain(ChunkDecoder& decoder, const Entry& stem, const Filter& filter,
                   Filter::GameState& game) {
    const size_t count = decoder.NextChainEntries();
    const size_t first = options_.remove_duplicates ? fates_.size() : 0;
    fates_.resize(first + count);
    const auto judge = options_.salvage ? JudgeEntries<true> : JudgeEntries<false>;
    const Chain chain = judge(slice_, decoder, stem, filter, game, Room(count), &fates_[first]);
    for (const Verdict verdict : std::span(fates_).subspan(first)) ++verdicts_.of[verdict];
    if (!options_.remove_duplicates) {
      EncodeChain({entries_.data(), count}, fates_.data());
      return chain;
    }
    for (size_t i = 0; i < count; ++i) {
      if (fates_[first + i] == kKept) hashes_.push_back(HashPosition(entries_[i].position));
    }
    return chain;
  }

  // Writes runs that end with a kept entry, and marks the dropped ones within them.
  void EncodeChain(std::span<Entry> chain, const Verdict* fates) {
    // No chain can start at a later ply than this.
    const ptrdiff_t last_start = kMaxStemPly - chain.front().ply;
    ptrdiff_t begin = 0;
    ptrdiff_t end = 0;
    const auto end_run = [&] {
      if (end > begin) encoder_.AddRun(chain.subspan(begin, end - begin));
    };
    for (ptrdiff_t i = 0; i < std::ssize(chain); ++i) {
      if (fates[i] != kKept) continue;
      const ptrdiff_t start = std::min(i, last_start);
      if (end == begin || (i - end > longest_marked_run_ && start > end)) {
        end_run();
        begin = end = start;
      }
      marked_ += i - end;
      for (; end < i; ++end) chain[end].score = kSkippedScore;
      ++end;
    }
    end_run();
  }

  void EndGame() { game_ends_.push_back(encoder_.bytes().size()); }

  const ChunkView& slice_;
  const FileFilterOptions& options_;
  ptrdiff_t longest_marked_run_;
  std::vector<Entry> entries_;    // Of one chain.
  std::vector<Verdict> fates_;    // For each entry of that chain, or of all waiting games.
  std::vector<uint64_t> hashes_;  // For each waiting entry that the filters keep.
  std::vector<WaitingGame> waiting_;
  ChainEncoder encoder_;
  std::vector<size_t> game_ends_;
  VerdictCounts verdicts_;
  uint64_t duplicates_ = 0;
  uint64_t marked_ = 0;
};

}  // namespace

void FileFilterOptions::Register(OptionSet& options) {
  options.Add("remove-duplicates", &remove_duplicates,
              "Of the entries that pass the filters, keep only the first of each position");
  memory.bytes = FitToMemory(memory.bytes, 2);
  options.Add("memory", &memory, "Most memory for remembering positions, at 12 bytes each");
  options.Add("salvage", &salvage, "Pass over damaged chunks instead of failing");
  filter.Register(options);
}

void FileFilterOptions::Check(const OptionSet& options) const {
  if (!remove_duplicates) options.Refuse({"memory"}, "without --remove-duplicates");
  if (memory.bytes < kLeastMemory) {
    FailUsage("--memory: expected at least 1M, found {}", FormatValue(memory));
  }
}

FileFilterSummary FilterFile(const std::string& name, const FileFilterOptions& options,
                             uint64_t seed, Output& output) {
  const FilterRules rules = options.filter.Rules();
  ChunkStream stream(name, options.salvage);
  const std::string& input = stream.input().name();
  ChainFileWriter writer(output, stream.format());
  LogUnsupportedRules(input, stream.format(), rules);
  const Filter filter = FitFilter(RulesFor(stream.format(), rules), stream.Head());
  std::optional<SeenPositions> seen;
  if (options.remove_duplicates) seen.emplace(options.memory.bytes);
  FileFilterSummary summary;
  stream.ForEach(kMostThreads, [&](const ChunkView& view, TakeTurn take_turn) {
    SliceFilter slice(view, stream.format(), options);
    slice.Judge(filter, Random(seed, "file filter"));
    if (seen) take_turn([&] { slice.DropDuplicates(*seen); });
    slice.EncodeWaiting();
    take_turn([&] { slice.Write(writer, summary); });
  });
  writer.Finish();

  if (summary.verdicts.Total() == 0)
    Fail("{}: expected entries, found no good chunk of them", input);
  if (summary.verdicts.of[kKept] == 0)
    Fail("{}: the filters {}", input, summary.verdicts.Describe());
  if (seen && seen->forgotten() > 0) {
    Warn(
        "--memory={} holds {} positions, and {} more were forgotten, so some duplicates may remain",
        FormatValue(options.memory), seen->capacity(), seen->forgotten());
  }
  summary.input_bytes = stream.input().offset();
  summary.lost_bytes = stream.lost_bytes();
  return summary;
}

}  // namespace hone::binpack
