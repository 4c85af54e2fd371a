#pragma once

// ChessCoach's chunks: one zlib stream of TFRecord frames, each a tf.train.Example with one game.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "games/game.h"
#include "games/planes.h"

namespace hone::games {

inline constexpr int kWordsPerPosition = kBlockPlanes + kStatePlanes;

// An Example's lists, as they stand in the file.
struct GameFeatures {
  std::vector<float> result;
  std::vector<float> mcts_values;
  std::vector<int64_t> image_pieces_auxiliary;
  std::vector<int64_t> policy_row_lengths;
  std::vector<int64_t> policy_indices;
  std::vector<float> policy_values;
  // Our addition, which other readers ignore: 1 or 0 for each position. Where it is absent, a game
  // has search values unless all of them equal the result.
  std::vector<int64_t> has_mcts_value;

  bool ValuesAreResults() const;
};

GameFeatures FeaturesOf(const Game& game);

// With its frame.
std::string ToRecord(const GameFeatures& features);
// Fails, without naming a place, unless it is a protocol buffer.
void ParseExample(std::string_view example, GameFeatures& features);

// The content of a chunk file.
std::string CompressRecords(std::string_view records);

}  // namespace hone::games
