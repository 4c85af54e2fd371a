#include "games/convert.h"

#include <algorithm>
#include <deque>

#include "base/log.h"
#include "base/signals.h"
#include "base/threads.h"
#include "games/chunk_folder.h"
#include "games/chunk_format.h"
#include "games/game_files.h"
#include "games/read_games.h"

namespace hone::games {
namespace {

// Spare threads compress full chunks while the next is filled: one each, and up to this much.
constexpr size_t kMostWaitingBytes = size_t{256} << 20;

class ChunkWriter : public GameSink {
 public:
  ChunkWriter(const ChunkFolder& folder, const ConvertOptions& options)
      : folder_(folder),
        games_per_chunk_(options.games_per_chunk),
        threshold_(HeldOutThreshold(options.validation_fraction)) {}

  std::string Encode(const Game& game) const override {
    ThrowIfStopped();
    return ToRecord(FeaturesOf(game));
  }

  void Take(const EncodedGame& game) override {
    Series& series = holds_all_out_ || game.hash < threshold_ ? validation_ : training_;
    series.records += game.bytes;
    series.counts.positions += game.plies;
    if (++series.counts.games % games_per_chunk_ != 0) return;
    const size_t bytes = series.records.size();
    EndChunk(series);
    while (std::ssize(waiting_) >= ThreadCount() || waiting_bytes_ >= kMostWaitingBytes) {
      series.records = AwaitOldest();
    }
    // The next will be much the same, and growing to that would copy it and hold twice as much.
    if (series.records.capacity() < bytes) series.records.reserve(bytes + bytes / 4);
  }

  void HoldOutTheRest() { holds_all_out_ = true; }

  Converted Finish() {
    for (Series* series : {&training_, &validation_}) {
      if (!series->records.empty()) EndChunk(*series);
    }
    while (!waiting_.empty()) AwaitOldest();
    return {training_.counts, validation_.counts};
  }

 private:
  struct Series {
    std::filesystem::path folder;
    GameCounts counts = {};
    int chunks = 0;
    std::string records = {};
  };

  struct Chunk {
    std::string records;
    BackgroundTask writing;
  };

  void EndChunk(Series& series) {
    Chunk& chunk = waiting_.emplace_back();
    chunk.records.swap(series.records);
    waiting_bytes_ += chunk.records.size();
    const auto name = series.folder / fmt::format("{:09}.chunk", ++series.chunks);
    chunk.writing.Start(
        [this, name, &chunk] { folder_.Write(name, CompressRecords(chunk.records)); });
  }

  // Returns its buffer, emptied, whose pages the kernel need not clear again.
  std::string AwaitOldest() {
    waiting_.front().writing.Wait();
    std::string records = std::move(waiting_.front().records);
    waiting_.pop_front();
    waiting_bytes_ -= records.size();
    records.clear();
    return records;
  }

  const ChunkFolder& folder_;
  int games_per_chunk_;
  uint64_t threshold_;
  bool holds_all_out_ = false;
  Series training_ = {""};
  Series validation_ = {kValidationFolder};
  std::deque<Chunk> waiting_;
  size_t waiting_bytes_ = 0;
};

}  // namespace

void ConvertOptions::Register(OptionSet& options) {
  pgn.Register(options);
  options.Add("games-per-chunk", &games_per_chunk, 1, 1e5, "Games in each chunk but the last");
  options.Add("validation-fraction", &validation_fraction, 0, 0.9,
              "The share of games, chosen by a hash of their moves, that go to OUT-DIR/validation");
  options.Add("overwrite", &overwrite, "Replace the chunks in OUT-DIR");
}

Converted ConvertGames(const std::vector<std::string>& inputs, const std::string& folder,
                       const ConvertOptions& options) {
  const std::vector<std::string> set_aside = ValidationFolders(inputs);
  std::vector<std::string> files = inputs;
  std::erase_if(files,
                [&](const std::string& name) { return std::ranges::count(set_aside, name); });
  WarnOfPackedFiles(inputs);
  files = ListGameFiles(files);
  const size_t first_held_out = files.size();
  std::ranges::move(ListGameFiles(set_aside), std::back_inserter(files));
  // To remove the draft. But a silent pipe must not hold up a signal.
  if (std::ranges::all_of(files, IsRegularFile)) CatchStopSignals();
  ChunkFolder output(folder, files, options.overwrite);
  ChunkWriter writer(output, options);
  SkipLog skips;
  ReadGames(std::span(files).first(first_held_out), options.pgn, writer, skips);
  writer.HoldOutTheRest();
  ReadGames(std::span(files).subspan(first_held_out), options.pgn, writer, skips);
  skips.LogSummary();
  Converted converted = writer.Finish();
  converted.skipped = skips.total();
  ThrowIfStopped();
  if (options.validation_fraction > 0 && converted.validation.games == 0) {
    Warn("no game was held out; raise --validation-fraction");
  }
  if (converted.training.games > 0) output.Commit();
  return converted;
}

}  // namespace hone::games
