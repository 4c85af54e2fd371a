#include "chess/chess960.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "chess/moves.h"

namespace hone::chess {
namespace {

Bitboard BackRank(Color color) { return Bitboard{0xFF} << Relative(color, kA1); }

// The squares of the back rank on that side of the king, if it stands there.
Bitboard Wing(const Position& position, Color color, CastlingSide side) {
  const Bitboard king = position.Pieces(color, kKing) & BackRank(color);
  if (king == 0) return 0;
  return BackRank(color) & ~king & (side == kLong ? king - 1 : ~(king - 1));
}

// Of one rank, with both ends.
Bitboard Between(Square one, Square other) {
  return 2 * Bit(std::max(one, other)) - Bit(std::min(one, other));
}

// Empty if there is none.
Bitboard RookOfRight(const Position& position, unsigned char letter) {
  const Color color = std::isupper(letter) != 0 ? kWhite : kBlack;
  const int right = std::tolower(letter);
  const Bitboard rooks = position.Pieces(color, kRook) & BackRank(color);
  if (right == 'k') return std::bit_floor(rooks & Wing(position, color, kShort));
  if (right == 'q') return NthBit(rooks & Wing(position, color, kLong), 0);
  return right >= 'a' && right <= 'h' ? rooks & kFileA << (right - 'a') : 0;
}

}  // namespace

Fen Chess960Rights::ReadFen(std::string_view text) {
  const std::vector<std::string_view> fields = Split(text);
  if (fields.size() < 3 || fields[2] == "-") return ParseFen(text);
  const Fen fen =
      ParseFen(std::string(text).replace(fields[2].data() - text.data(), fields[2].size(), "-"));
  for (const char letter : fields[2]) {
    const Bitboard rook = RookOfRight(fen.position, letter);
    if (rook == 0) Fail("bad FEN {}: expected a rook for each castling right", Excerpt(text));
    rooks_ |= rook;
  }
  return fen;
}

std::optional<Move> Chess960Rights::Castling(const Position& position, CastlingSide side) const {
  const Color mover = position.side_to_move();
  const Bitboard rook = rooks_ & Wing(position, mover, side);
  if (rook == 0) return std::nullopt;
  const Move move = {position.KingSquare(mover), LowestSquare(rook), MoveKind::kCastling};
  Bitboard walked = Between(move.from, CastledKingSquare(move));
  const Bitboard others = position.Occupied() & ~Bit(move.from) & ~Bit(move.to);
  if (((walked | Between(move.to, CastledRookSquare(move))) & others) != 0) return std::nullopt;
  while (walked != 0) {
    if (position.IsAttacked(PopLowestSquare(walked), Opponent(mover))) return std::nullopt;
  }
  // The rook may have shielded the king's new square.
  if (AfterMoveOrPass(position, move).OpponentInCheck()) return std::nullopt;
  return move;
}

void Chess960Rights::Update(const Position& before, Move move) {
  if (move.IsNone()) return;
  rooks_ &= ~Bit(move.from) & ~Bit(move.to);
  if (before.TypeAt(move.from) == kKing) rooks_ &= ~BackRank(before.side_to_move());
}

}  // namespace hone::chess
