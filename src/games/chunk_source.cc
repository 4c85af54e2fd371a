#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "games/chunk_format.h"
#include "games/game_builder.h"
#include "io/input.h"
#include "io/tfrecord.h"

namespace hone::games {
namespace {

constexpr uint64_t kLargestRecord = uint64_t{64} << 20;

void RequireLength(std::string_view name, const auto& list, size_t length) {
  if (list.size() != length) Fail("expected {} values of {}, found {}", length, name, list.size());
}

void CheckLengths(const GameFeatures& features) {
  RequireLength("result", features.result, 1);
  const size_t plies = features.mcts_values.size();
  RequireLength("image_pieces_auxiliary", features.image_pieces_auxiliary,
                plies * kWordsPerPosition);
  RequireLength("policy_row_lengths", features.policy_row_lengths, plies);
  if (!features.has_mcts_value.empty()) {
    RequireLength("has_mcts_value", features.has_mcts_value, plies);
  }
  size_t entries = 0;
  for (const int64_t length : features.policy_row_lengths) {
    if (length < 1 || length > kPolicySize) {
      Fail("expected policy_row_lengths in [1, {}], found {}", kPolicySize, length);
    }
    entries += length;
  }
  RequireLength("policy_indices", features.policy_indices, entries);
  RequireLength("policy_values", features.policy_values, entries);
}

class ChunkSource : public GameSource {
 public:
  explicit ChunkSource(std::unique_ptr<Input> input) : input_(std::move(input)) {}

  bool AtEnd() override { return input_->AtEnd(); }

  std::optional<Skip> Read(Game& game) override {
    ++number_;
    uint64_t length = 0;
    input_->Peek(sizeof length).copy(reinterpret_cast<char*>(&length), sizeof length);
    if (length > kLargestRecord) {
      Fail("{}: expected a record of up to {} bytes, found {}", Place(), kLargestRecord, length);
    }
    ReadTfRecord(*input_, example_);
    game.Clear();
    try {
      std::optional<Skip> skip = Decode(game);
      if (skip) skip->place = Place();
      return skip;
    } catch (const Error& error) {
      Fail("{}{}: {}", Place(),
           game.plies.empty() ? "" : fmt::format(", position {}", game.plies.size() - 1),
           error.what());
    }
  }

 private:
  std::string Place() const { return fmt::format("{}, game {}", input_->name(), number_); }

  std::optional<Skip> Decode(Game& game) {
    ParseExample(example_, features_);
    CheckLengths(features_);
    game.result = CheckedResult(features_.result[0]);
    if (features_.mcts_values.empty()) return Skip{"no moves"};
    const bool searched = !features_.ValuesAreResults();
    GameBuilder builder(game);
    const auto* words = reinterpret_cast<const uint64_t*>(features_.image_pieces_auxiliary.data());
    for (size_t i = 0; i < features_.mcts_values.size(); ++i, words += kWordsPerPosition) {
      if (std::optional<Skip> skip = builder.AddPosition(words)) return skip;
      uint64_t state[kStatePlanes];
      WriteState(builder.position(), state);
      if (!std::equal(state, state + kStatePlanes, words + kBlockPlanes)) {
        return Skip{"wrong castling rights or clock", fmt::format("at position {}", i)};
      }
      if (features_.has_mcts_value.empty() ? searched : features_.has_mcts_value[i] != 0) {
        builder.SetSearchValue(features_.mcts_values[i]);
      }
      builder.SetPolicy(Row(game.policy.size(), features_.policy_row_lengths[i]));
    }
    return std::nullopt;
  }

  std::span<const MoveShare> Row(size_t first, size_t length) {
    row_.resize(length);
    for (size_t i = 0; i < length; ++i) {
      row_[i].move = std::clamp<int64_t>(features_.policy_indices[first + i], INT32_MIN, INT32_MAX);
      row_[i].share = features_.policy_values[first + i];
    }
    return row_;
  }

  std::unique_ptr<Input> input_;
  int64_t number_ = 0;
  std::string example_;
  GameFeatures features_;
  std::vector<MoveShare> row_;
};

}  // namespace

std::unique_ptr<GameSource> NewChunkSource(std::unique_ptr<Input> input) {
  return std::make_unique<ChunkSource>(std::move(input));
}

}  // namespace hone::games
