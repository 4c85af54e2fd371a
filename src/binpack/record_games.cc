#include "binpack/record_games.h"

#include <algorithm>
#include <vector>

#include "base/hash.h"
#include "binpack/encoder.h"
#include "binpack/fixed_records.h"
#include "binpack/game_decoder.h"
#include "binpack/viri_games.h"

namespace hone::binpack {
namespace {

// Filters one game after another. Each Read method takes the game at the current place.
class GameBuilder {
 public:
  GameBuilder(const ChunkView& records, const Filter& filter, Random draws, VerdictCounts& verdicts)
      : records_(records), filter_(filter), draws_(draws), verdicts_(verdicts), state_{draws} {}

  bool Done() const { return at_ == records_.payload.size(); }
  uint64_t offset() const { return records_.offset + at_; }

  const FilteredGame& Next() {
    game_ = {};
    game_.offset = offset();
    state_ = {draws_.Fork(game_.offset)};
    chains_.clear();
    positions_.clear();
    chain_start_ = at_;
    kept_before_chain_ = 0;
    records_.format == Format::kViri ? ReadViri() : ReadFixed();
    game_.bytes = offset() - game_.offset;
    game_.chains = chains_;
    game_.positions = positions_;
    return game_;
  }

 private:
  void ReadViri() {
    if (at_ == 0) DecodeUpcomingViri();
    if (!entries_.empty()) game_.first_ply = entries_.front().ply;
    for (bool more = true; more;) {
      for (const Entry& entry : entries_) Judge(entry);
      at_ += upcoming_bytes_;
      EndChain();
      const bool has_entries = !entries_.empty();
      const Entry last = has_entries ? entries_.back() : Entry();
      game_.last_ply = last.ply;
      DecodeUpcomingViri();
      more = has_entries && !entries_.empty() && CouldFollow(last, entries_.front());
    }
  }

  void DecodeUpcomingViri() {
    entries_.clear();
    if (!Done()) upcoming_bytes_ = DecodeViriGame(records_, at_, entries_).bytes;
  }

  void ReadFixed() {
    if (at_ == 0) DecodeRecord(records_, 0, {}, upcoming_);
    game_.first_ply = upcoming_.ply;
    for (bool more = true; more;) {
      const Entry entry = upcoming_;
      Judge(entry);
      game_.last_ply = entry.ply;
      at_ += RecordBytes(records_.format);
      if (!Done()) DecodeRecord(records_, at_, entry, upcoming_);
      if (!Done() && Follows(entry, upcoming_)) continue;
      EndChain();
      more = !Done() && CouldFollow(entry, upcoming_);
    }
  }

  void Judge(const Entry& entry) {
    const Verdict verdict = filter_.Judge(entry, state_);
    ++verdicts_.of[verdict];
    if (verdict == kKept) positions_.push_back(ToTrainingPosition(entry));
  }

  void EndChain() {
    chains_.push_back({HashBytes(&records_.payload[chain_start_], at_ - chain_start_),
                       static_cast<uint32_t>(positions_.size() - kept_before_chain_)});
    game_.hash = MixBits(game_.hash + chains_.back().hash);
    chain_start_ = at_;
    kept_before_chain_ = positions_.size();
  }

  const ChunkView& records_;
  const Filter& filter_;
  Random draws_;
  VerdictCounts& verdicts_;
  size_t at_ = 0;

  FilteredGame game_;
  Filter::GameState state_;
  std::vector<FilteredChain> chains_;
  std::vector<TrainingPosition> positions_;
  size_t chain_start_ = 0;
  size_t kept_before_chain_ = 0;

  // What stands at `at_`: a viriformat game, or a record.
  std::vector<Entry> entries_;
  size_t upcoming_bytes_ = 0;
  Entry upcoming_;
};

}  // namespace

void ReadRecordGames(const ChunkView& records, const Filter& filter, Random draws,
                     uint64_t end_offset, VerdictCounts& verdicts,
                     FunctionRef<void(const FilteredGame&)> visit) {
  GameBuilder games(records, filter, draws, verdicts);
  while (!games.Done() && games.offset() < end_offset) visit(games.Next());
}

}  // namespace hone::binpack
