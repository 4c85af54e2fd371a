#include "binpack/position_stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/stopwatch.h"

namespace hone::binpack {
namespace {

// One rank's share of every batch. Places count from the start of a batch, and run on past its end.
struct Shares {
  int64_t batch;
  Share share;

  int64_t CountBefore(int64_t place) const {
    return place / batch * share.count +
           std::clamp<int64_t>(place % batch - share.first, 0, share.count);
  }
  int64_t CountIn(int64_t place, int64_t count) const {
    return CountBefore(place + count) - CountBefore(place);
  }
  // Copies those of `positions`, the first of which lies at `place`.
  void Pick(int64_t place, std::span<const TrainingPosition> positions,
            TrainingPosition* picked) const {
    const int64_t size = std::ssize(positions);
    for (int64_t first = share.first - place % batch; first < size; first += batch) {
      picked =
          std::copy(positions.begin() + std::max<int64_t>(first, 0),
                    positions.begin() + std::clamp<int64_t>(first + share.count, 0, size), picked);
    }
  }
};

void Uncount(std::span<const TrainingPosition> positions, std::vector<int64_t>& by_file) {
  for (const TrainingPosition& position : positions) --by_file[position.file];
}

}  // namespace

PositionStream::PositionStream(BlockMaker& maker, size_t files, const Readers& readers)
    : maker_(maker),
      ranks_(readers.ranks),
      dealers_(readers.in_step ? readers.ranks : Ranks::Alone()),
      tally_{std::vector<int64_t>(files)} {
  Restart();
  // Loading a checkpoint, which may come next, takes memory of its own.
  if (!readers.short_of_memory) Prefetch();
}

int64_t PositionStream::Read(int64_t batch, std::span<TrainingPosition> room) {
  const int64_t own = ranks_.ShareOf(batch).count;
  if (dealers_.size() == 1) {
    batch = own;
  } else if (batch != batch_ && !stretches_.empty()) {
    Restart();
  }
  batch_ = batch;
  const Shares shares = {batch, dealers_.ShareOf(batch)};
  for (int64_t place = 0; place < batch;) {
    while (stretches_.empty()) HoldRound(place);
    Stretch& stretch = stretches_.front();
    const int64_t count = std::min(batch - place, stretch.count);
    const int64_t taken = shares.CountIn(place, count);
    std::copy_n(unread_.begin(), taken, room.begin() + shares.CountBefore(place));
    unread_ = unread_.subspan(taken);
    place += count;
    stretch.start.position += count;
    stretch.count -= count;
    cursor_ = stretch.start;
    if (stretch.count == 0) stretches_.pop_front();
  }
  return own;
}

void PositionStream::Seek(DataCursor cursor) {
  if (cursor == cursor_) return;
  cursor_ = cursor;
  Restart();
}

PositionStream::Tally PositionStream::tally() const {
  Tally tally = tally_;
  Uncount(unread_, tally.read_by_file);
  return tally;
}

void PositionStream::Restart() {
  background_.reset();
  Uncount(std::exchange(unread_, {}), tally_.read_by_file);
  stretches_.clear();
  next_maker_ = 0;
  maker_.StartAt(cursor_.block, ranks_.rank(), ranks_.size());
}

void PositionStream::Prefetch() {
  if (!background_) background_.emplace();
  background_->Start([this] { maker_.MakeNext(made_); });
}

void PositionStream::HoldRound(int64_t offset) {
  const Stopwatch wait;
  if (!background_) Prefetch();
  background_->Wait();
  AgreeOnStretches();
  const auto own = std::ranges::find(stretches_, dealers_.rank(), &Stretch::maker);
  const bool takes_part = own != stretches_.end();
  const std::span<TrainingPosition> made =
      takes_part ? TakeMade(own->count) : std::span<TrainingPosition>();
  if (dealers_.size() == 1) {
    unread_ = made;
    std::swap(buffer_, made_.buffer);
  } else {
    Deal(offset, made);
  }
  if (takes_part) Prefetch();
  std::erase_if(stretches_, [](const Stretch& stretch) { return stretch.count == 0; });
  tally_.seconds_waited += wait.Seconds();
}

// A block that is made in parts ends the round, and later makers keep theirs for another.
void PositionStream::AgreeOnStretches() {
  Stretch own = {{made_.number, made_.first_position},
                 std::ssize(made_.positions),
                 dealers_.rank(),
                 made_.ends_block};
  if (own.start.block == cursor_.block && own.start.position < cursor_.position) {
    const uint64_t passed = std::min<uint64_t>(cursor_.position - own.start.position, own.count);
    own.start.position += passed;
    own.count -= passed;
  }
  const std::vector<std::string> offers =
      dealers_.Gather({reinterpret_cast<const char*>(&own), sizeof own});
  while (stretches_.size() < offers.size()) {
    Stretch& stretch = stretches_.emplace_back();
    std::memcpy(&stretch, offers[next_maker_].data(), sizeof stretch);
    if (!stretch.ends_block) break;
    next_maker_ = (next_maker_ + 1) % dealers_.size();
  }
}

// The last `count` positions of what was made; the others lie before the cursor.
std::span<TrainingPosition> PositionStream::TakeMade(int64_t count) {
  tally_.verdicts += made_.verdicts;
  for (size_t file = 0; file < tally_.read_by_file.size(); ++file)
    tally_.read_by_file[file] += made_.positions_by_file[file];
  Uncount(made_.positions.first(made_.positions.size() - count), tally_.read_by_file);
  return made_.positions.last(count);
}

void PositionStream::Deal(int64_t offset, std::span<const TrainingPosition> own) {
  const Shares shares = {batch_, dealers_.ShareOf(batch_)};
  int64_t own_place = 0;
  int64_t end = offset;
  for (const Stretch& stretch : stretches_) {
    if (stretch.maker == dealers_.rank()) own_place = end;
    end += stretch.count;
  }
  const std::vector<std::span<const std::byte>> outgoing = Pack(own_place, own);

  const int64_t total = shares.CountIn(offset, end - offset);
  buffer_.Reserve(std::max<size_t>(total, maker_.most_positions()));
  unread_ = {buffer_.data(), static_cast<size_t>(total)};
  std::vector<std::span<std::byte>> incoming(dealers_.size());
  int64_t place = offset;
  for (const Stretch& stretch : stretches_) {
    incoming[stretch.maker] = std::as_writable_bytes(unread_.subspan(
        shares.CountIn(offset, place - offset), shares.CountIn(place, stretch.count)));
    place += stretch.count;
  }
  dealers_.Deal(outgoing, incoming);
}

// Sorts the block by rank into the buffer that has been read, and frees the block's for receiving.
std::vector<std::span<const std::byte>> PositionStream::Pack(
    int64_t place, std::span<const TrainingPosition> own) {
  std::vector<std::span<const std::byte>> outgoing(dealers_.size());
  if (own.empty()) return outgoing;
  buffer_.Reserve(std::max<size_t>(own.size(), maker_.most_positions()));
  ParallelFor(dealers_.size(), [&](int64_t rank) {
    const Shares shares = {batch_, dealers_.ShareOf(batch_, rank)};
    const Shares of_lower_ranks = {batch_, {0, shares.share.first}};
    TrainingPosition* const picked = buffer_.data() + of_lower_ranks.CountIn(place, own.size());
    shares.Pick(place, own, picked);
    outgoing[rank] = std::as_bytes(std::span(picked, shares.CountIn(place, own.size())));
  });
  std::swap(buffer_, made_.buffer);
  return outgoing;
}

}  // namespace hone::binpack
