// Leela Chess Zero's training records, version 6.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "base/error.h"
#include "chess/moves.h"
#include "games/game_builder.h"
#include "games/move_index.h"
#include "games/planes.h"
#include "io/input.h"

namespace hone::games {
namespace {

using namespace chess;

constexpr uint32_t kRecordVersion = 6;
constexpr uint32_t kClassicalInput = 1;
constexpr uint8_t kMarkedForDeletion = 1 << 6;

struct [[gnu::packed]] Record {
  uint32_t version;
  uint32_t input_format;
  // -1 for an illegal move.
  float shares[kLc0Moves];
  // Blocks like ours, but newest first, and with file a in the highest bit of each byte.
  uint64_t planes[kHistoryPlies * kBlockPlanes];
  uint8_t castling_side_and_clock[6];
  uint8_t flags;
  uint8_t unused;
  float root_q;
  float best_q;
  float draws_and_lengths[5];
  float result_q;
  uint8_t rest[44];
};
static_assert(sizeof(Record) == 8356);

uint64_t MirrorFiles(uint64_t squares) {
  squares = (squares >> 1 & 0x5555555555555555) | (squares & 0x5555555555555555) << 1;
  squares = (squares >> 2 & 0x3333333333333333) | (squares & 0x3333333333333333) << 2;
  return (squares >> 4 & 0x0f0f0f0f0f0f0f0f) | (squares & 0x0f0f0f0f0f0f0f0f) << 4;
}

class Lc0Source : public GameSource {
 public:
  explicit Lc0Source(std::unique_ptr<Input> input) : input_(std::move(input)) {}

  bool AtEnd() override { return input_->AtEnd(); }

  std::optional<Skip> Read(Game& game) override {
    const int64_t first = records_ + 1;
    GameBuilder builder(game);
    std::optional<Skip> skip;
    do {
      ReadRecord();
      try {
        if (!skip) skip = AddRecord(builder, game);
      } catch (const Error& error) {
        Fail("{}: {}", Place(records_), error.what());
      }
    } while (!AtEnd() && !NextRecordBeginsGame());
    if (skip) skip->place = Place(first);
    return skip;
  }

 private:
  std::string Place(int64_t record) const {
    return fmt::format("{}, record {}", input_->name(), record);
  }

  void ReadRecord() {
    ++records_;
    constexpr size_t kHeaderBytes = offsetof(Record, shares);
    input_->ReadExactly(&record_, kHeaderBytes, "an lc0 record's header");
    if (record_.version != kRecordVersion) {
      Fail("{}: expected lc0's version {}, found version {}", Place(records_), kRecordVersion,
           uint32_t{record_.version});
    }
    if (record_.input_format != kClassicalInput) {
      Fail("{}: expected lc0's input format {} (classical), found input format {}", Place(records_),
           kClassicalInput, uint32_t{record_.input_format});
    }
    input_->ReadExactly(reinterpret_cast<char*>(&record_) + kHeaderBytes,
                        sizeof record_ - kHeaderBytes, "an lc0 record");
  }

  // Files are sometimes joined. A game's first position has no history, so no king before it.
  bool NextRecordBeginsGame() {
    const std::string_view next = input_->Peek(sizeof(Record));
    constexpr size_t kEarlierKing = offsetof(Record, planes) + 8 * (kBlockPlanes + kKing);
    return next.size() >= sizeof(Record) &&
           next.substr(kEarlierKing, 8).find_first_not_of('\0') == std::string_view::npos;
  }

  std::optional<Skip> AddRecord(GameBuilder& builder, Game& game) {
    if ((record_.flags & kMarkedForDeletion) != 0) return Skip{"marked for deletion"};
    uint64_t block[kBlockPlanes];
    for (int i = 0; i < kBlockPlanes; ++i) block[i] = MirrorFiles(record_.planes[i]);
    if (std::optional<Skip> skip = builder.AddPosition(block)) return skip;
    builder.SetSearchValue(record_.best_q);
    builder.SetPolicy(Policy(builder.position()));
    // Rescoring changes the results before a blunder, so the last record's is the game's.
    game.result =
        ResultForMover(CheckedResult(std::round(record_.result_q)), game.plies.size() - 1);
    return std::nullopt;
  }

  std::span<const MoveShare> Policy(const Position& position) {
    const Color mover = position.side_to_move();
    const std::vector<Move>& moves = Lc0Moves();
    policy_.clear();
    for (int i = 0; i < kLc0Moves; ++i) {
      if (record_.shares[i] <= 0) continue;
      const Move move =
          MoveBetween(position, Relative(mover, moves[i].from), Relative(mover, moves[i].to),
                      std::max(moves[i].promotion, kKnight));
      if (!IsLegal(position, move))
        Fail("expected visits of legal moves, found some of move {}", i);
      policy_.push_back({MoveIndex(mover, move), record_.shares[i]});
    }
    return policy_;
  }

  std::unique_ptr<Input> input_;
  int64_t records_ = 0;
  Record record_ = {};
  std::vector<MoveShare> policy_;
};

}  // namespace

std::unique_ptr<GameSource> NewLc0Source(std::unique_ptr<Input> input) {
  return std::make_unique<Lc0Source>(std::move(input));
}

}  // namespace hone::games
