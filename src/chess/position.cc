#include "chess/position.h"

namespace hone::chess {
namespace {

constexpr unsigned kAllRights = 15;

constexpr std::array<uint8_t, kNumSquares> MakeRightsKept() {
  std::array<uint8_t, kNumSquares> kept{};
  kept.fill(kAllRights);
  for (const Color color : {kWhite, kBlack}) {
    for (const CastlingSide side : {kLong, kShort}) {
      const Move move = CastlingMove(color, side);
      kept[move.from] &= ~CastlingRight(color, side);
      kept[move.to] &= ~CastlingRight(color, side);
    }
  }
  return kept;
}

}  // namespace

constinit const std::array<uint8_t, kNumSquares> Position::kRightsKept = MakeRightsKept();

Position Position::Start() {
  constexpr std::array kBackRank = {kRook, kKnight, kBishop, kQueen,
                                    kKing, kBishop, kKnight, kRook};
  constexpr Bitboard kBlackRanks = 0xFFFF000000000000;
  TypePlanes types;
  for (const Color color : {kWhite, kBlack}) {
    for (int file = 0; file < 8; ++file) {
      types.Set(Relative(color, MakeSquare(file, 0)), kBackRank[file]);
      types.Set(Relative(color, MakeSquare(file, 1)), kPawn);
    }
  }
  Position position(types, kBlackRanks, kWhite);
  position.set_castling_rights(kAllRights);
  return position;
}

const char* Position::FindDefect() const {
  // Between shuffled positions, a branch on the side to move or on a right cannot be predicted.
  const Bitboard white = ours_ ^ (Occupied() & -static_cast<Bitboard>(side_to_move_));
#pragma GCC unroll 2
  for (int side = 0; side < 2; ++side) {
    const auto color = static_cast<Color>(side);
    const Bitboard own = color == kWhite ? white : Occupied() ^ white;
    if (PopCount(own & Pieces(kKing)) != 1) return "a side without exactly one king";
    if (PopCount(own) > kMaxPieces / 2) return "a side with more than 16 pieces";
    if (PopCount(own & Pieces(kPawn)) > 8) return "a side with more than 8 pawns";
    const Bitboard corners =
        _pdep_u64(castling_rights_ >> 2 * color,
                  Bit(CastlingRookSquare(color, kLong)) | Bit(CastlingRookSquare(color, kShort)));
    if ((corners & ~(own & Pieces(kRook))) != 0) {
      return "a castling right without its rook in the corner";
    }
    const Bitboard king_at_home = (own & Pieces(kKing)) >> Relative(color, kE1) & 1;
    if ((corners & (king_at_home - 1)) != 0) {
      return "a castling right without the king on its first square";
    }
  }
  if ((Pieces(kPawn) & kEndRanks) != 0) return "a pawn on the first or last rank";
  if (en_passant_ != 0) {
    const Square target = LowestSquare(en_passant_);
    if (RankOf(Relative(side_to_move_, target)) != 5 || (Occupied() & en_passant_) != 0 ||
        (theirs_ & Pieces(kPawn) & Bit(EnPassantTwin(target))) == 0) {
      return "an en-passant square that no pawn has just passed";
    }
  }
  return nullptr;
}

bool Position::CanCaptureEnPassant(Square target) const {
  Bitboard capturers = PawnAttacks(Opponent(side_to_move_), target) & ours_ & Pieces(kPawn);
  while (capturers != 0) {
    const Bitboard vacated = Bit(PopLowestSquare(capturers)) | Bit(EnPassantTwin(target));
    if (!SliderAttacks(KingSquare(side_to_move_), (Occupied() & ~vacated) | Bit(target),
                       theirs_ & StraightSliders(), theirs_ & DiagonalSliders())) {
      return true;
    }
  }
  return false;
}

Position Position::AfterSpecialMove(Position position, Move move) {
  if (move.kind == MoveKind::kCastling) {
    position.MovePiece(move.from, CastledKingSquare(move));
    position.MovePiece(move.to, CastledRookSquare(move));
    ++position.fifty_move_counter_;
  } else {
    position.MovePiece(move.from, move.to);
    position.fifty_move_counter_ = 0;
    if (move.kind == MoveKind::kPromotion) {
      position.types_.Set(move.to, move.promotion);
    } else {
      position.types_.Set(EnPassantTwin(move.to), kNoPiece);
      position.theirs_ &= ~Bit(EnPassantTwin(move.to));
    }
  }
  position.EndTurn(move);
  return position;
}

}  // namespace hone::chess
