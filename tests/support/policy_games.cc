#include "support/policy_games.h"

#include "base/random.h"
#include "chess/moves.h"
#include "games/chunk_format.h"
#include "games/move_index.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

games::Game PolicyGame(Random random, bool searched, int spread) {
  games::Game game;
  game.result = static_cast<int>(random.Below(3)) - 1;
  games::History history;
  for (uint64_t left = 10 + random.Below(spread + 1); left > 0; --left) {
    const std::vector<chess::Move> moves = LegalMoves(history.position());
    if (moves.empty()) break;
    games::Ply ply = {moves[random.Below(moves.size())], history.repeated()};
    for (const chess::Move move : moves) {
      const float share = !searched ? 1 : (move == ply.move ? 0.5F : 0) + 0.5F / moves.size();
      if (!searched && move != ply.move) continue;
      game.policy.push_back({games::MoveIndex(history.position().side_to_move(), move), share});
    }
    ply.policy_end = game.policy.size();
    if (searched && random.Below(8) > 0) ply.search_value = random.Uniform(-1, 1);
    game.plies.push_back(ply);
    history.Play(ply.move);
  }
  return game;
}

}  // namespace

std::vector<games::Game> PolicyGames(int first, int count, bool searched, int spread) {
  std::vector<games::Game> games(count);
  for (int i = 0; i < count; ++i) {
    games[i] = PolicyGame(Random(first + i, "policy game"), searched, spread);
  }
  return games;
}

void WriteChunk(const std::string& path, std::span<const games::Game> games) {
  std::string records;
  for (const games::Game& game : games) records += ToRecord(FeaturesOf(game));
  WriteFile(path, games::CompressRecords(records));
}

}  // namespace hone::testing
