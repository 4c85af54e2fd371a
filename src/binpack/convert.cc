#include "binpack/convert.h"

#include <algorithm>
#include <exception>
#include <mutex>

#include "base/log.h"
#include "base/options.h"
#include "base/progress.h"
#include "base/threads.h"
#include "binpack/block_encoder.h"
#include "binpack/turns.h"

namespace hone::binpack {
namespace {

// For what all threads have encoded ahead of their turn to write. With the largest chunk there is,
// that keeps a conversion under 256 MiB.
constexpr size_t kPendingBudget = size_t{112} << 20;
constexpr int kMostWorkers = 16;
constexpr int kWriting = 0;  // A block's only turn.
// The thread whose turn it is writes this much at a time, from its cache.
constexpr size_t kWriteBytes = size_t{256} << 10;
// Only one block beyond this size is ever in memory.
constexpr size_t kHugeBlockBytes = size_t{2} << 20;

bool IsBullet(Format format) { return format == Format::kBullet || format == Format::kBulletText; }

// A chunk grows up to 40 times. More threads than the budget has room for would only wait.
int CountWorkers(Format source, Format target, const Output& output) {
  constexpr size_t kEntriesInChunk = 400'000;
  // Compressing these formats takes longer than making them, and a waiting worker cannot help.
  constexpr int kThreadsPerCompressedWorker = 4;
  const int threads = output.compressed() && !HasRuns(target)
                          ? std::max(1, ThreadCount() / kThreadsPerCompressedWorker)
                          : ThreadCount();
  size_t entry_bytes = 4;
  if (target == Format::kBin || target == Format::kBullet) entry_bytes = 40;
  if (FactsOf(target).is_text) entry_bytes = 90;
  const size_t room =
      source == Format::kBinpack ? kPendingBudget / (kEntriesInChunk * entry_bytes) : kMostWorkers;
  return std::min({threads, kMostWorkers, static_cast<int>(room)});
}

// Threads take turns to read a block, convert it on their own, and write in the order of reading.
class Conversion {
 public:
  Conversion(BlockReader& reader, Format target, const ConvertOptions& options, Output& output)
      : reader_(reader),
        target_(target),
        keep_skipped_(options.keep_skipped),
        units_(options.pawn_units.value_or(chess::ScoreUnits::kUsualPawn)),
        workers_(CountWorkers(reader.format(), target, output)),
        output_(target, output),
        progress_("bytes", static_cast<double>(reader.input().size().value_or(0))) {}

  ConvertSummary Run() {
    ParallelFor(workers_, [&](int64_t) {
      InputBlock block;
      BlockEncoder encoder(target_);
      while (ConvertNext(block, encoder)) {
      }
    });
    if (turns_.error()) std::rethrow_exception(turns_.error());
    output_.Finish();
    return summary_;
  }

 private:
  bool ConvertNext(InputBlock& block, BlockEncoder& encoder) {
    std::unique_lock reading(reader_mutex_);
    if (turns_.error()) return false;
    const uint64_t number = next_block_++;
    try {
      if (!reader_.Next(block)) return false;
      progress_.Update(static_cast<double>(reader_.input().offset()));
      const bool huge = block.bytes > kHugeBlockBytes;
      if (!huge) reading.unlock();
      ConvertBlock(block, number, encoder);
      if (huge) block = {};
      return true;
    } catch (...) {
      turns_.Fail(number);
      return false;
    }
  }

  void ConvertBlock(const InputBlock& block, uint64_t number, BlockEncoder& encoder) {
    ConvertSummary summary;
    size_t next_look = kWriteBytes;
    summary.left_out = DecodeBlock(block, units_, [&](std::span<Entry> entries) {
      const std::span<const Entry> kept = DropUnwanted(entries, summary);
      summary.written += kept.size();
      encoder.Add(kept);
      if (encoder.pending_bytes() < next_look) return;
      if (encoder.pending_bytes() >= kPendingBudget / workers_) turns_.Await(number, kWriting);
      if (turns_.HasCome(number, kWriting)) encoder.MoveTo(output_);
      next_look = encoder.pending_bytes() + kWriteBytes;
    });
    turns_.Take(number, kWriting, [&] {
      encoder.MoveTo(output_);
      summary_ += summary;
    });
  }

  std::span<const Entry> DropUnwanted(std::span<Entry> entries, ConvertSummary& summary) const {
    if (!IsBullet(target_) && target_ != Format::kViri) return entries;
    const auto count = [](bool condition, uint64_t& counter) {
      if (condition) ++counter;
      return condition;
    };
    const auto dropped = std::ranges::remove_if(entries, [&](const Entry& entry) {
      if (target_ == Format::kViri) return count(entry.move.IsNone(), summary.without_move);
      return count(entry.score == kSkippedScore && !keep_skipped_, summary.skipped) ||
             count(entry.score == INT16_MIN, summary.lowest_score);
    });
    return entries.first(entries.size() - dropped.size());
  }

  BlockReader& reader_;
  const Format target_;
  const bool keep_skipped_;
  const chess::ScoreUnits units_;
  const int workers_;

  // These belong to the thread whose turn it is.
  JoinedOutput output_;
  ConvertSummary summary_;

  std::mutex reader_mutex_;
  Progress progress_;
  uint64_t next_block_ = 0;

  Turns turns_;
};

void CheckFormats(Format source, Format target, const ConvertOptions& options) {
  if (options.keep_skipped && !IsBullet(target))
    FailUsage("--keep-skipped has no effect unless the target is bulletformat");
  if (options.pawn_units && source != Format::kPgn)
    FailUsage("--pawn-units has no effect unless the input is PGN");
  if (IsBullet(source) && target == Format::kViri)
    FailUsage("viriformat needs a move for each position, and bulletformat has none");
}

void LogLeftOut(const ConvertSummary& summary, const std::string& input) {
  const auto note = [](uint64_t count, std::string_view which) {
    if (count > 0) Log("dropped {} entries {}", count, which);
  };
  note(summary.skipped,
       "marked as skipped (score 32002), which bullet would train on; --keep-skipped keeps them");
  note(summary.lowest_score, "scored -32768, whose opposite bullet cannot hold");
  note(summary.without_move, "without a move, which viriformat cannot hold");
  note(summary.left_out.chess960_castlings, "whose move is a castling of Chess960");
  for (const auto& [kind, games] : summary.left_out.games) {
    Warn("{}: skipped {} game{}: {}; the first at {}", input, games.count,
         games.count == 1 ? "" : "s", kind, games.first);
  }
}

}  // namespace

void ConvertOptions::Register(OptionSet& options) {
  Choices<std::optional<Format>> formats = {{"auto", std::nullopt}};
  for (const FormatFacts& facts : AllFormats()) formats.emplace_back(facts.name, facts.format);
  options.AddChoice("from", &from, formats,
                    "The format of IN; auto goes by the extension, or else by the content");
  std::erase_if(formats, [](const auto& choice) { return choice.second == Format::kPgn; });
  options.AddChoice("to", &to, formats, "The format of OUT; auto goes by the extension");
  options.Add("keep-skipped", &keep_skipped,
              "Write entries scored 32002 to bulletformat, whose readers will train on them");
  options.Add("pawn-units", &pawn_units, 1, 1e4,
              "The score written for an evaluation of 1.00 in PGN. By default 208, as in most "
              "public data");
}

Format ConvertOptions::Target(const std::string& output) const {
  const std::optional<Format> target = to ? to : FormatOfName(output);
  if (target == Format::kPgn) FailUsage("{}: PGN can be read, but not written", output);
  if (target) return *target;
  std::vector<std::string> extensions;
  for (const FormatFacts& facts : AllFormats()) {
    if (facts.format != Format::kPgn) extensions.emplace_back(facts.extension);
  }
  FailUsage("expected --to, or an output whose name ends in one of {}, found '{}'",
            Join(extensions, " "), output);
}

ConvertSummary& ConvertSummary::operator+=(const ConvertSummary& later) {
  written += later.written;
  skipped += later.skipped;
  lowest_score += later.lowest_score;
  without_move += later.without_move;
  left_out += later.left_out;
  return *this;
}

ConvertSummary Convert(const std::string& input, Format target, const ConvertOptions& options,
                       Output& output) {
  BlockReader reader(input, options.from, ", or name the format in --from");
  const std::string& name = reader.input().name();
  CheckFormats(reader.format(), target, options);
  Log("converting {} from {} to {}", name, FactsOf(reader.format()).name, FactsOf(target).name);
  const ConvertSummary summary = Conversion(reader, target, options, output).Run();
  LogLeftOut(summary, name);
  if (summary.written == 0) Fail("{}: expected entries to convert, found none", name);
  return summary;
}

}  // namespace hone::binpack
