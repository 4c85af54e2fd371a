#include "support/random_games.h"

#include <array>

#include "binpack/decoder.h"
#include "binpack/writer.h"
#include "chess/moves.h"

namespace hone::testing {
namespace {

int MaterialLead(const chess::Position& position) {
  constexpr std::array kValues = {100, 300, 300, 500, 900};
  int lead = 0;
  for (int type = chess::kPawn; type < chess::kKing; ++type) {
    const chess::Bitboard pieces = position.Pieces(static_cast<chess::PieceType>(type));
    lead += kValues[type] * (chess::PopCount(pieces & position.ours()) -
                             chess::PopCount(pieces & position.theirs()));
  }
  return lead;
}

}  // namespace

Game RandomGame(Random& random) {
  Game game;
  chess::Position position = chess::Position::Start();
  const int plies = 20 + static_cast<int>(random.Below(141));
  for (int ply = 0; ply < plies; ++ply) {
    const std::vector<chess::Move> moves = chess::LegalMoves(position);
    if (moves.empty()) break;
    const auto score = static_cast<int16_t>(MaterialLead(position) + random.Uniform(-30, 30));
    game.push_back({position, moves[random.Below(moves.size())], score, 0, ply});
    position.Play(game.back().move);
  }
  int result =
      static_cast<int>(game.back().score > 250) - static_cast<int>(game.back().score < -250);
  for (auto entry = game.rbegin(); entry != game.rend(); ++entry, result = -result) {
    entry->result = static_cast<int8_t>(result);
  }
  return game;
}

std::vector<binpack::Entry> RandomGames(int games, uint64_t seed) {
  Random random(seed, "random games");
  std::vector<binpack::Entry> entries;
  for (int i = 0; i < games; ++i) {
    const Game game = RandomGame(random);
    entries.insert(entries.end(), game.begin(), game.end());
  }
  return entries;
}

void WriteBinpack(const std::string& path, const std::vector<binpack::Entry>& entries,
                  size_t payload_bytes) {
  Output output(path, IfExists::kReplace);
  binpack::Writer writer(output, payload_bytes);
  for (const binpack::Entry& entry : entries) writer.Write(entry);
  writer.Flush();
  output.Commit();
}

std::vector<binpack::Entry> ReadBinpack(const std::string& path) {
  std::vector<binpack::Entry> entries;
  binpack::ChunkReader reader(path);
  std::vector<uint8_t> buffer;
  for (binpack::ChunkView chunk; reader.Next(buffer, chunk);) {
    binpack::ForEachEntry(chunk, [&](const binpack::Entry& entry) { entries.push_back(entry); });
  }
  return entries;
}

}  // namespace hone::testing
