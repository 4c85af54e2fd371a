#include "games/game_store.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/hash.h"
#include "base/round_up.h"
#include "base/threads.h"
#include "games/move_index.h"
#include "games/planes.h"

namespace hone::games {
namespace {

using chess::Move;
using chess::MoveKind;

// The lowest two bits of the flags are the result plus 1.
enum Flags : uint16_t { kResultBits = 3, kHasValues = 4, kHasPolicies = 8 };

// A move is 6 bits for each square, 3 for its kind, and this.
constexpr uint16_t kRepeated = 1 << 15;
constexpr Move kKinds[8] = {{},
                            {.kind = MoveKind::kPromotion, .promotion = chess::kKnight},
                            {.kind = MoveKind::kPromotion, .promotion = chess::kBishop},
                            {.kind = MoveKind::kPromotion, .promotion = chess::kRook},
                            {.kind = MoveKind::kPromotion, .promotion = chess::kQueen},
                            {.kind = MoveKind::kCastling},
                            {.kind = MoveKind::kEnPassant}};

constexpr float kValueUnit = INT16_MAX;
constexpr int16_t kNoValue = INT16_MIN;
// A share may be a little over 1.
constexpr float kShareUnit = 64'000;

struct PackedShare {
  uint16_t move;
  uint16_t share;
};

uint16_t PackMove(const Ply& ply) {
  const Move kind = {.kind = ply.move.kind, .promotion = ply.move.promotion};
  return ply.move.from | ply.move.to << 6 | (std::ranges::find(kKinds, kind) - kKinds) << 12 |
         (ply.repeated ? kRepeated : 0);
}

Move UnpackMove(uint16_t word) {
  Move move = kKinds[word >> 12 & 7];
  move.from = static_cast<chess::Square>(word & 63);
  move.to = static_cast<chess::Square>(word >> 6 & 63);
  return move;
}

bool PoliciesAreMoves(const Game& game) {
  if (game.policy.size() != game.plies.size()) return false;
  for (size_t i = 0; i < game.plies.size(); ++i) {
    const Move move = game.plies[i].move;
    if (move.IsNone() || game.policy[i].move != MoveIndex(static_cast<chess::Color>(i % 2), move)) {
      return false;
    }
  }
  return true;
}

// Appends the lengths, and then the entries. Moves without a share are left out.
void PackPolicies(const Game& game, std::vector<uint16_t>& words) {
  const size_t lengths = words.size();
  words.resize(lengths + game.plies.size() + 2 * game.policy.size());
  size_t end = lengths + game.plies.size();
  for (size_t i = 0; i < game.plies.size(); ++i) {
    const size_t begin = end;
    for (const auto [move, share] : game.PolicyAt(i)) {
      words[end] = move;
      words[end + 1] = std::lrint(share * kShareUnit);
      end += words[end + 1] > 0 ? 2 : 0;
    }
    words[lengths + i] = (end - begin) / 2;
  }
  words.resize(end);
}

size_t WordsInMemory(uint16_t flags, int plies) {
  return 1 + plies * (1 + chess::PopCount(flags & (kHasValues | kHasPolicies)));
}

void Replay(const uint16_t* moves, int ply, Planes& planes) {
  static const chess::Position kStart = chess::Position::Start();
  chess::Position position = kStart;
  const int first_shown = std::max(0, ply + 1 - kHistoryPlies);
  for (int i = 0; i < first_shown; ++i) position.Play(UnpackMove(moves[i]));
  std::array<SeenPosition, kHistoryPlies> shown;
  for (int i = first_shown; i <= ply; ++i) {
    shown[i - first_shown] = {position, (moves[i] & kRepeated) != 0};
    if (i < ply) position.Play(UnpackMove(moves[i]));
  }
  WritePlanes(std::span(shown).first(ply + 1 - first_shown), planes);
}

// Inlined, because GCC drops a call that does nothing but prefetch.
[[gnu::always_inline]] inline void Prefetch(const StoredGame& game) {
  constexpr int kWordsPerLine = 32;
  for (int line = 0; line < 3; ++line) {
    __builtin_prefetch(&game.words[std::min(line * kWordsPerLine, game.plies)]);
  }
}

}  // namespace

bool StoredGame::has_search_values() const { return (words[0] & kHasValues) != 0; }

std::string GameStore::Pack(const Game& game) {
  std::vector<uint16_t> words = {static_cast<uint16_t>(game.result + 1)};
  for (const Ply& ply : game.plies) words.push_back(PackMove(ply));
  if (std::ranges::any_of(game.plies,
                          [](const Ply& ply) { return ply.search_value.has_value(); })) {
    words[0] |= kHasValues;
    for (const Ply& ply : game.plies) {
      words.push_back(ply.search_value ? std::lrint(*ply.search_value * kValueUnit) : kNoValue);
    }
  }
  if (!PoliciesAreMoves(game)) {
    words[0] |= kHasPolicies;
    PackPolicies(game, words);
  }
  return {reinterpret_cast<const char*>(words.data()), 2 * words.size()};
}

StoredGame GameStore::Add(const EncodedGame& packed) {
  uint16_t flags = 0;
  std::memcpy(&flags, packed.bytes.data(), sizeof flags);
  StoredGame game = {packed.hash, HashBytes(packed.bytes.data(), packed.bytes.size()), file_bytes_,
                     packed.plies, std::vector<uint16_t>(WordsInMemory(flags, packed.plies))};
  const size_t kept = 2 * game.words.size();
  std::memcpy(game.words.data(), packed.bytes.data(), kept);
  if (kept < packed.bytes.size()) {
    if (!file_.is_open()) file_ = File::Temporary(TemporaryFolder());
    file_.WriteAt(file_bytes_, &packed.bytes[kept], packed.bytes.size() - kept);
    file_bytes_ += packed.bytes.size() - kept;
  }
  return game;
}

void GameStore::Release(uint64_t first, uint64_t end) const {
  // Where the file system cannot do this, the file just keeps growing.
  if (first < end) {
    fallocate(file_.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first, end - first);
  }
}

void GameStore::ReadPolicy(const StoredGame& game, int ply, std::vector<MoveShare>& policy) const {
  const uint16_t* const lengths = &game.words[game.words.size() - game.plies];
  const uint64_t before = std::reduce(lengths, lengths + ply, uint32_t{0});
  PackedShare buffer[kPolicySize];
  const std::span<PackedShare> row(buffer, lengths[ply]);
  file_.ReadAt(game.policy_offset + before * sizeof(PackedShare), row.data(), row.size_bytes());
  float sum = 0;
  for (const PackedShare entry : row) sum += entry.share;
  for (const PackedShare entry : row) policy.push_back({entry.move, entry.share / sum});
}

void GameStore::Unpack(const StoredGame& game, int ply, Planes& planes, Targets& targets,
                       std::vector<MoveShare>& policy) const {
  const uint16_t flags = game.words[0];
  const uint16_t* const moves = &game.words[1];
  Replay(moves, ply, planes);

  const auto value =
      static_cast<int16_t>(game.has_search_values() ? moves[game.plies + ply] : kNoValue);
  targets.result = ResultForMover((flags & kResultBits) - 1, ply);
  targets.search_value = value == kNoValue ? targets.result : value / kValueUnit;
  targets.search_weight = value == kNoValue ? 0 : 1;

  targets.policy_begin = policy.size();
  if ((flags & kHasPolicies) != 0) {
    ReadPolicy(game, ply, policy);
  } else {
    policy.push_back({MoveIndex(static_cast<chess::Color>(ply % 2), UnpackMove(moves[ply])), 1});
  }
  targets.policy_end = policy.size();
}

void PositionList::Add(const StoredGame& game) {
  games_.push_back(&game);
  starts_.push_back(size() + game.plies);
}

void PositionList::Read(int64_t count, FunctionRef<int64_t(int64_t)> number,
                        SampleBatch& batch) const {
  constexpr int64_t kSlice = 64;
  batch.planes.resize(count);
  batch.targets.resize(count);
  std::vector<std::vector<MoveShare>> policies(DivideUp(count, kSlice));
  ParallelFor(std::ssize(policies), [&](int64_t slice) {
    const int64_t first = slice * kSlice;
    const int64_t length = std::min(kSlice, count - first);
    int64_t positions[kSlice];
    int64_t found[kSlice] = {};
    for (int64_t i = 0; i < length; ++i) positions[i] = number(first + i);
    // The binary searches run side by side, and so do their cache misses.
    for (int64_t left = games(); left > 1; left -= left / 2) {
      for (int64_t i = 0; i < length; ++i) {
        found[i] += left / 2 & -static_cast<int64_t>(starts_[found[i] + left / 2] <= positions[i]);
      }
    }
    for (int64_t i = 0; i < length; ++i) Prefetch(*games_[found[i]]);
    for (int64_t i = 0; i < length; ++i) {
      store_->Unpack(*games_[found[i]], positions[i] - starts_[found[i]], batch.planes[first + i],
                     batch.targets[first + i], policies[slice]);
    }
  });
  batch.policy.clear();
  for (int64_t i = 0, shift = 0; i < count; ++i) {
    if (i % kSlice == 0) {
      shift = std::ssize(batch.policy);
      std::ranges::copy(policies[i / kSlice], std::back_inserter(batch.policy));
    }
    batch.targets[i].policy_begin += shift;
    batch.targets[i].policy_end += shift;
  }
}

}  // namespace hone::games
