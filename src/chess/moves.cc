#include "chess/moves.h"

#include "chess/attacks.h"

namespace hone::chess {
namespace {

inline MoveKind KindOfMove(const Position& position, Square from, Square to) {
  // Whether a pawn moves cannot be predicted, but it seldom goes to one of these squares.
  const Bitboard pawn_target = (position.Pieces(kPawn) >> from & 1) << to;
  if ((pawn_target & (kEndRanks | position.en_passant())) == 0) return MoveKind::kOrdinary;
  return (pawn_target & kEndRanks) != 0 ? MoveKind::kPromotion : MoveKind::kEnPassant;
}

bool CastlingIsPlayable(const Position& position, Move move) {
  const Color color = position.side_to_move();
  const CastlingSide side = SideOfCastling(move);
  return move == CastlingMove(color, side) && position.HasCastlingRight(color, side) &&
         position.KingSquare(color) == move.from &&
         (VisibleFrom(move.from, position.Occupied()) & Bit(move.to)) != 0;
}

[[gnu::noinline]] bool SpecialMoveIsSafe(const Position& position, Move move) {
  if (move.kind == MoveKind::kCastling &&
      (position.InCheck() ||
       position.IsAttacked(CastledRookSquare(move), Opponent(position.side_to_move())))) {
    return false;
  }
  Position after = position;
  after.Play(move);
  return !after.OpponentInCheck();
}

}  // namespace

bool IsPlayable(const Position& position, Move move) {
  if (move.kind == MoveKind::kCastling) return CastlingIsPlayable(position, move);
  if ((position.ours() & Bit(move.from)) == 0 ||
      (position.Destinations(move.from) & ~position.Pieces(kKing) & Bit(move.to)) == 0 ||
      move.kind != KindOfMove(position, move.from, move.to)) {
    return false;
  }
  return move.kind == MoveKind::kPromotion ? move.promotion >= kKnight && move.promotion <= kQueen
                                           : move.promotion == kNoPiece;
}

[[gnu::flatten]] bool IsLegal(const Position& position, Move move) {
  if (!IsPlayable(position, move)) return false;
  return move.kind == MoveKind::kOrdinary ? !position.LeavesKingInCheck(move)
                                          : SpecialMoveIsSafe(position, move);
}

Move MoveBetween(const Position& position, Square from, Square to, PieceType promotion) {
  if ((position.ours() & Bit(to)) != 0) return {from, to, MoveKind::kCastling};
  const MoveKind kind = KindOfMove(position, from, to);
  return {from, to, kind, kind == MoveKind::kPromotion ? promotion : kNoPiece};
}

Position AfterMoveOrPass(Position position, Move move) {
  if (!move.IsNone() && move.kind != MoveKind::kCastling) {
    position.Play(move);
    return position;
  }
  const Color mover = position.side_to_move();
  TypePlanes types = position.types();
  Bitboard black = position.Pieces(kBlack);
  unsigned rights = position.castling_rights();
  if (!move.IsNone()) {
    types.Set(move.from, kNoPiece);
    types.Set(move.to, kNoPiece);
    types.Set(CastledKingSquare(move), kKing);
    types.Set(CastledRookSquare(move), kRook);
    if (mover == kBlack) black = types.Occupied() & ~position.theirs();
    rights &= ~CastlingRight(mover, kLong) & ~CastlingRight(mover, kShort);
  }
  Position after(types, black, Opponent(mover));
  after.set_castling_rights(rights);
  after.set_fifty_move_counter(position.fifty_move_counter() + 1);
  return after;
}

std::vector<Move> LegalMoves(const Position& position) {
  std::vector<Move> moves;
  const auto add_if_legal = [&](Move move) {
    if (IsLegal(position, move)) moves.push_back(move);
  };
  for (Bitboard pieces = position.ours(); pieces != 0;) {
    const Square from = PopLowestSquare(pieces);
    for (Bitboard destinations = position.Destinations(from); destinations != 0;) {
      const Square to = PopLowestSquare(destinations);
      const MoveKind kind = KindOfMove(position, from, to);
      if (kind != MoveKind::kPromotion) {
        add_if_legal({from, to, kind});
        continue;
      }
      for (const PieceType type : {kKnight, kBishop, kRook, kQueen}) {
        add_if_legal({from, to, kind, type});
      }
    }
  }
  for (const CastlingSide side : {kLong, kShort}) {
    add_if_legal(CastlingMove(position.side_to_move(), side));
  }
  return moves;
}

}  // namespace hone::chess
