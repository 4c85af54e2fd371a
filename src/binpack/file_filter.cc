#include "binpack/file_filter.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/log.h"
#include "binpack/chunk_stream.h"
#include "binpack/format_filters.h"
#include "binpack/game_decoder.h"
#include "binpack/game_reader.h"
#include "binpack/seen_positions.h"

namespace hone::binpack {
namespace {

constexpr int kMostThreads = 16;  // Each holds about 7 MiB.
constexpr uint64_t kLeastMemory = 1 << 20;
// A marked entry takes about 22 bits, so a longer run of them costs more than a chain's header.
constexpr ptrdiff_t kLongestMarkedRun = 11;

// One slice on its way through the filter.
class SliceFilter {
 public:
  SliceFilter(const ChunkView& slice, Format format)
      : slice_(slice), longest_marked_run_(HasRuns(format) ? kLongestMarkedRun : 0) {}

  void Judge(const Filter& filter, Random draws, bool with_hashes) {
    for (GameDecoder games(slice_); !games.Done();) {
      Filter::GameState state = {draws.Fork(games.file_offset())};
      games.DecodeGame([&](ChunkDecoder& decoder, const Entry& stem) {
        kept_.resize(kept_.size() + decoder.NextChainEntries());
        uint8_t* kept = &kept_[kept_.size() - decoder.NextChainEntries()];
        return decoder.DecodeChain(stem, [&](const Entry& entry) {
          const Verdict verdict = filter.Judge(entry, state);
          ++verdicts_.of[verdict];
          *kept++ = verdict == kKept;
          if (with_hashes && verdict == kKept) hashes_.push_back(HashPosition(entry.position));
        });
      });
    }
  }

  void DropDuplicates(SeenPositions& seen) {
    seen.ZeroRepeats(hashes_);
    duplicates_ = std::ranges::count(hashes_, 0);
    size_t next = 0;
    for (uint8_t& kept : kept_) kept = kept != 0 && hashes_[next++] != 0;
    hashes_ = std::vector<uint64_t>();
  }

  void Encode() {
    const uint8_t* kept = kept_.data();
    for (GameDecoder games(slice_); !games.Done();) {
      games.DecodeGame([&](ChunkDecoder& decoder, const Entry& stem) {
        const uint8_t* first = kept;
        kept += decoder.NextChainEntries();
        return EncodeChain(decoder, stem, first, kept);
      });
      game_ends_.push_back(encoder_.bytes().size());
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
  Chain EncodeChain(ChunkDecoder& decoder, const Entry& stem, const uint8_t* kept,
                    const uint8_t* end) {
    // No chain can start at a later ply than this.
    const uint8_t* const last_start =
        kept + std::min<ptrdiff_t>(kMaxStemPly - stem.ply, end - kept);
    const uint8_t* next_kept = std::find(kept, end, 1);
    bool open = false;
    return decoder.DecodeChain(stem, [&](const Entry& entry) {
      const uint8_t* const here = kept++;
      if (next_kept < here) next_kept = std::find(here, end, 1);
      const bool bridges = next_kept != end && ((open && next_kept - here <= longest_marked_run_) ||
                                                (here >= last_start && next_kept > last_start));
      if (*here == 0 && !bridges) {
        open = false;
        return;
      }
      Entry written = entry;
      if (*here == 0) written.score = kSkippedScore;
      marked_ += *here == 0;
      open ? encoder_.Extend(written) : encoder_.StartChain(written);
      open = true;
    });
  }

  const ChunkView& slice_;
  ptrdiff_t longest_marked_run_;
  std::vector<uint8_t> kept_;     // For each entry.
  std::vector<uint64_t> hashes_;  // For each entry that the filters keep.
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
    SliceFilter slice(view, stream.format());
    slice.Judge(filter, Random(seed, "file filter"), seen.has_value());
    if (seen) take_turn([&] { slice.DropDuplicates(*seen); });
    slice.Encode();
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
