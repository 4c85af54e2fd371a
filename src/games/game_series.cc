#include "games/game_series.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/parse_count.h"
#include "base/text.h"
#include "games/game_files.h"

namespace hone::games {
namespace {

constexpr int64_t kEveryGame = INT64_MAX;

// A zlib or gzip stream ends with a checksum of its content, so its tail speaks for all of it.
uint64_t StampOf(const std::string& name) {
  constexpr uint64_t kTailBytes = 4096;
  constexpr uint64_t kPieceBytes = 1 << 20;
  const File file = File::OpenForReading(name);
  const uint64_t size = file.Size().value_or(0);
  const bool has_checksum = name.ends_with(".chunk") || name.ends_with(".gz");
  uint64_t stamp = size;
  std::string piece;
  for (uint64_t at = has_checksum ? size - std::min(size, kTailBytes) : 0; at < size;
       at += piece.size()) {
    piece.resize(std::min(kPieceBytes, size - at));
    file.ReadAt(at, piece.data(), piece.size());
    stamp = HashBytes(piece.data(), piece.size(), stamp);
  }
  return stamp;
}

}  // namespace

GameSeries::GameSeries(std::vector<std::string> names, const PgnOptions& options)
    : names_(std::move(names)), options_(options), files_(ListGameFiles(names_)) {
  WarnOfPackedFiles(names_);
}

void GameSeries::Take(const EncodedGame& game) {
  if (games_read_++ >= range_.first) games_.push_back(store_.Add(game));
}

bool GameSeries::EndFile() {
  if (range_.end != kEveryGame && next_file_ == ledger_.size()) {
    ledger_.push_back({games_read_ - file_start_, StampOf(files_[next_file_])});
  }
  ++next_file_;
  file_start_ = games_read_;
  return games_read_ < range_.end;
}

void GameSeries::ReadUntilRangeIsLoaded() {
  if (games_read_ >= range_.end) return;
  SkipLog skips;
  ReadGames(std::span(files_).subspan(next_file_), options_, *this, skips);
  skips.LogSummary();
}

void GameSeries::LoadAll() {
  range_ = {0, kEveryGame};
  ReadUntilRangeIsLoaded();
  if (games_.empty()) Fail("{}: expected games, found none that can be used", Join(names_, ", "));
}

void GameSeries::Load(GameRange range) {
  for (const std::string& file : files_) {
    if (!IsRegularFile(file)) FailUsage("a window needs files or folders, not the pipe '{}'", file);
  }
  range_ = range;
  while (!games_.empty() && games_read_ - std::ssize(games_) < range.first) games_.pop_front();
  if (lasting_bytes_) {
    store_.Release(*lasting_bytes_, games_.empty() ? store_.file_bytes() : games_[0].policy_offset);
  }
  while (next_file_ < ledger_.size() && games_read_ + ledger_[next_file_].games <= range.first) {
    file_start_ = games_read_ += ledger_[next_file_++].games;
  }
  ReadUntilRangeIsLoaded();
  if (games_read_ < range.end) {
    files_ = ListGameFiles(names_);
    RequireUnchangedFiles(range.first);
    ReadUntilRangeIsLoaded();
  }
  if (games_read_ < range.end) {
    Fail(
        "{}: expected {} games for the window [{}, {}), found {}. Add games and run again, or "
        "lower --window-total-games",
        Join(names_, ", "), range.end, range.first, range.end, games_read_);
  }
  if (lasting_bytes_) return;
  lasting_bytes_ = store_.file_bytes();
  lasting_files_ = next_file_;
}

std::vector<const StoredGame*> GameSeries::Games() const {
  const int64_t beyond = std::max<int64_t>(0, games_read_ - range_.end);
  std::vector<const StoredGame*> games(games_.size() - beyond);
  for (size_t i = 0; i < games.size(); ++i) games[i] = &games_[i];
  return games;
}

std::string GameSeries::Ledger() const {
  std::string text;
  for (const FileRecord& file : ledger_) text += fmt::format(" {} {}", file.games, file.stamp);
  return text;
}

void GameSeries::TakeLedger(std::string_view ledger, int64_t first_game) {
  const std::vector<std::string_view> words = Split(ledger);
  std::vector<FileRecord> known = std::exchange(ledger_, {});
  for (size_t i = 0; i < words.size(); i += 2) {
    const std::optional<int64_t> games = ParseCount(words[i]);
    const auto stamp = ParseNumber<uint64_t>(i + 1 < words.size() ? words[i + 1] : "");
    if (!games || !stamp) Fail("expected a list of files, found {}", Excerpt(ledger));
    ledger_.push_back({*games, *stamp});
  }
  RequireUnchangedFiles(first_game);
  if (known.size() > ledger_.size()) ledger_ = std::move(known);
}

void GameSeries::RequireUnchangedFiles(int64_t first_game) const {
  constexpr std::string_view kRule = "Files may only be added after the last, in order of name";
  int64_t end = 0;
  for (size_t i = 0; i < std::min(ledger_.size(), files_.size()); ++i) {
    end += ledger_[i].games;
    // Reading again what the window has left would make each stage cost as much as all before it.
    if (i >= lasting_files_ && end < first_game) continue;
    if (StampOf(files_[i]) == ledger_[i].stamp) continue;
    Fail("{}: expected what the run has read as file number {}, found other content. {}", files_[i],
         i + 1, kRule);
  }
  if (files_.size() < ledger_.size()) {
    Fail("{}: expected the {} files that the run has read, found {}. {}", Join(names_, ", "),
         ledger_.size(), files_.size(), kRule);
  }
}

}  // namespace hone::games
