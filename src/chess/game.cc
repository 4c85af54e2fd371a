#include "chess/game.h"

#include <algorithm>
#include <array>

#include "chess/moves.h"

namespace hone::chess {
namespace {

constexpr int kFiftyMovePlies = 100;
constexpr Bitboard kDarkSquares = 0xAA55AA55AA55AA55;

// No mate is possible with one knight, or with bishops that all stand on one colour.
bool HasInsufficientMaterial(const Position& position) {
  const Bitboard others = position.Occupied() & ~position.Pieces(kKing);
  if (others == position.Pieces(kKnight) && PopCount(others) == 1) return true;
  return others == position.Pieces(kBishop) &&
         ((others & kDarkSquares) == 0 || (others & ~kDarkSquares) == 0);
}

}  // namespace

std::string_view EndingName(Ending ending) {
  constexpr std::array<std::string_view, 8> kNames = {
      "checkmate",       "stalemate",        "repetition", "fifty moves", "insufficient material",
      "adjudicated win", "adjudicated draw", "too long"};
  return kNames[static_cast<size_t>(ending)];
}

Game::Game(const Fen& start) : ply_(2 * (start.full_move - 1) + start.position.side_to_move()) {
  RestartHistory(start.position);
}

void Game::RestartHistory(Position position) {
  positions_.assign(1, position);
  uci_position_ = "fen " + ToFen(position, ply_ / 2 + 1);
}

void Game::Play(Move move) {
  Position next = position();
  next.Play(move);
  ++ply_;
  if (next.fifty_move_counter() == 0) return RestartHistory(next);
  uci_position_ += (positions_.size() == 1 ? " moves " : " ") + ToUci(move);
  positions_.push_back(next);
}

std::optional<Ending> Game::FindEnding() const {
  const Position& now = position();
  if (LegalMoves(now).empty()) return now.InCheck() ? Ending::kCheckmate : Ending::kStalemate;
  if (HasInsufficientMaterial(now)) return Ending::kInsufficientMaterial;
  if (now.fifty_move_counter() >= kFiftyMovePlies) return Ending::kFiftyMoves;
  const auto same = [&](const Position& earlier) { return earlier.SameBoard(now); };
  if (std::ranges::count_if(positions_, same) >= 3) return Ending::kRepetition;
  return std::nullopt;
}

}  // namespace hone::chess
