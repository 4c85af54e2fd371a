// A chess position. It is a small value: to look ahead, copy it and play the move.
#pragma once

#include <array>
#include <cstdint>

#include "chess/attacks.h"
#include "chess/types.h"

namespace hone::chess {

enum CastlingSide : uint8_t { kLong, kShort };

// A set of castling rights is a sum of these.
constexpr unsigned CastlingRight(Color color, CastlingSide side) {
  return 1U << (2 * color + side);
}

constexpr Square CastlingRookSquare(Color color, CastlingSide side) {
  return Relative(color, side == kLong ? kA1 : kH1);
}
constexpr Move CastlingMove(Color color, CastlingSide side) {
  return {Relative(color, kE1), CastlingRookSquare(color, side), MoveKind::kCastling};
}
constexpr CastlingSide SideOfCastling(Move move) { return move.to < move.from ? kLong : kShort; }
constexpr Square CastledKingSquare(Move move) {
  return MakeSquare(SideOfCastling(move) == kLong ? 2 : 6, RankOf(move.from));
}
constexpr Square CastledRookSquare(Move move) {
  return MakeSquare(SideOfCastling(move) == kLong ? 3 : 5, RankOf(move.from));
}

// The square on the other side of an en-passant pair: the target for the pawn, and the reverse.
constexpr Square EnPassantTwin(Square square) { return static_cast<Square>(square ^ 8); }

// Decoding is only fast while a Position lives in registers, so what a decoder calls per move is
// forced inline, and its rare cases get copies rather than `this`.
class Position {
 public:
  // An empty board, to be completed with the setters and checked with FindDefect().
  Position() = default;
  Position(TypePlanes types, Bitboard black, Color side_to_move)
      : types_{types.plane0, types.plane1, types.plane2},
        ours_(side_to_move == kBlack ? black : types.Occupied() & ~black),
        theirs_(types.Occupied() & ~ours_),
        side_to_move_(side_to_move) {}
  static Position Start();

  void set_castling_rights(unsigned rights) { castling_rights_ = rights; }
  void set_fifty_move_counter(int plies) { fifty_move_counter_ = plies; }
  // Takes the target on trust; see CanCaptureEnPassant().
  void set_en_passant(Square target) { en_passant_ = Bit(target); }

  // Says what makes the board unusable ("a pawn on the first or last rank"), or returns null.
  // Everything below needs a board without a defect.
  const char* FindDefect() const;

  Color side_to_move() const { return side_to_move_; }
  const TypePlanes& types() const { return types_; }
  Bitboard ours() const { return ours_; }  // The pieces of the side to move.
  Bitboard theirs() const { return theirs_; }
  Bitboard en_passant() const { return en_passant_; }  // The target square, or empty.
  unsigned castling_rights() const { return castling_rights_; }
  int fifty_move_counter() const { return fifty_move_counter_; }  // In plies.

  Bitboard Occupied() const { return ours_ | theirs_; }
  Bitboard Pieces(Color color) const { return color == side_to_move_ ? ours_ : theirs_; }
  Bitboard Pieces(PieceType type) const { return types_.Of(type); }
  Bitboard Pieces(Color color, PieceType type) const { return Pieces(color) & Pieces(type); }
  int PieceCount() const { return PopCount(Occupied()); }
  PieceType TypeAt(Square square) const { return types_.At(square); }
  Square KingSquare(Color color) const { return LowestSquare(Pieces(color, kKing)); }
  bool HasCastlingRight(Color color, CastlingSide side) const {
    return (castling_rights_ & CastlingRight(color, side)) != 0;
  }

  [[gnu::always_inline]] bool IsAttacked(Square square, Color by) const {
    return IsAttacked(square, by, Pieces(by), Occupied());
  }
  [[gnu::always_inline]] bool InCheck() const {
    return IsAttacked(LowestSquare(ours_ & Pieces(kKing)), Opponent(side_to_move_), theirs_,
                      Occupied());
  }
  // True after an illegal move.
  [[gnu::always_inline]] bool OpponentInCheck() const {
    return IsAttacked(LowestSquare(theirs_ & Pieces(kKing)), side_to_move_, ours_, Occupied());
  }
  // What OpponentInCheck() would say after a playable move that is not castling or en passant.
  [[gnu::always_inline]] bool LeavesKingInCheck(Move move) const {
    const Square king = LowestSquare(ours_ & Pieces(kKing));
    return IsAttacked(king == move.from ? move.to : king, Opponent(side_to_move_),
                      theirs_ & ~Bit(move.to), (Occupied() ^ Bit(move.from)) | Bit(move.to));
  }

  // Whether the move lands on an enemy piece, which en passant does not.
  bool LandsOnEnemy(Move move) const { return (theirs_ >> move.to & 1) != 0; }

  // Where the mover's piece on `from` can go, ignoring checks, pins and castling.
  [[gnu::always_inline]] Bitboard Destinations(Square from) const {
    const PieceType type = TypeAt(from);
    const Reach& reach = ReachOf(side_to_move_, type, from);
    // Only a pawn captures where it cannot also move, so only a pawn gains the en-passant target.
    const Bitboard allowed =
        (reach.quiet & ~Occupied()) | (reach.capture & (theirs_ | en_passant_));
    return VisibleFrom(from, Occupied()) & allowed;
  }

  // Whether a pawn of the side to move can take on `target` without exposing its king.
  bool CanCaptureEnPassant(Square target) const;

  // The move must satisfy IsPlayable() of chess/moves.h, as all legal moves do. A double push sets
  // the en-passant target only if the capture is legal.
  [[gnu::always_inline]] void Play(Move move) {
    if (move.kind != MoveKind::kOrdinary) [[unlikely]] {
      *this = AfterSpecialMove(*this, move);
      return;
    }
    const bool pawn_moves = TypeAt(move.from) == kPawn;
    const int keeps_counting =
        static_cast<int>(!pawn_moves) & static_cast<int>(!LandsOnEnemy(move));
    fifty_move_counter_ = (fifty_move_counter_ + 1) & -keeps_counting;
    MovePiece(move.from, move.to);
    EndTurn(move);

    const int double_push =
        static_cast<int>(pawn_moves) & static_cast<int>((move.from ^ move.to) == 16);
    const Bitboard beside = (Bit(move.to) << 1 | Bit(move.to) >> 1) & ours_ & Pieces(kPawn);
    if ((beside & -static_cast<Bitboard>(double_push)) != 0) [[unlikely]] {
      const Square target = EnPassantTwin(move.to);
      if (Position(*this).CanCaptureEnPassant(target)) set_en_passant(target);
    }
  }

  // Equality in the sense of the repetition rule: the fifty-move counter does not count.
  bool SameBoard(const Position& other) const {
    return types_ == other.types_ && ours_ == other.ours_ && en_passant_ == other.en_passant_ &&
           side_to_move_ == other.side_to_move_ && castling_rights_ == other.castling_rights_;
  }
  bool operator==(const Position&) const = default;

  // An assignment moves 16 bytes at a time, and such a load must wait until the smaller stores that
  // made them have reached the cache. That takes as long as decoding a move.
  [[gnu::always_inline]] void CopyFieldsTo(Position& copy) const {
    copy.types_.plane0 = types_.plane0;
    copy.types_.plane1 = types_.plane1;
    copy.types_.plane2 = types_.plane2;
    copy.ours_ = ours_;
    copy.theirs_ = theirs_;
    copy.en_passant_ = en_passant_;
    copy.fifty_move_counter_ = fifty_move_counter_;
    copy.castling_rights_ = castling_rights_;
    copy.side_to_move_ = side_to_move_;
  }

 private:
  // The castling rights that survive a move from or to each square.
  static const std::array<uint8_t, kNumSquares> kRightsKept;

  static Position AfterSpecialMove(Position position, Move move);

  Bitboard StraightSliders() const { return types_.plane2 & ~types_.plane1; }
  Bitboard DiagonalSliders() const { return types_.plane0 & (types_.plane1 | types_.plane2); }

  [[gnu::always_inline]] bool IsAttacked(Square square, Color by, Bitboard attackers,
                                         Bitboard occupied) const {
    const Bitboard steppers = (PawnAttacks(Opponent(by), square) & Pieces(kPawn)) |
                              (KnightAttacks(square) & Pieces(kKnight)) |
                              (KingAttacks(square) & Pieces(kKing));
    const bool by_slider = SliderAttacks(square, occupied, attackers & StraightSliders(),
                                         attackers & DiagonalSliders());
    return ((steppers & attackers) | static_cast<Bitboard>(by_slider)) != 0;
  }

  [[gnu::always_inline]] void MovePiece(Square from, Square to) {
    const Bitboard others = ~(Bit(from) | Bit(to));
    const auto carry = [&](Bitboard plane) { return (plane & others) | (plane >> from & 1) << to; };
    types_ = {carry(types_.plane0), carry(types_.plane1), carry(types_.plane2)};
    ours_ ^= ~others;
    theirs_ &= others;
  }

  [[gnu::always_inline]] void EndTurn(Move move) {
    castling_rights_ &= kRightsKept[move.from] & kRightsKept[move.to];
    en_passant_ = 0;
    side_to_move_ = Opponent(side_to_move_);
    const Bitboard mover = ours_;
    ours_ = theirs_;
    theirs_ = mover;
  }

  TypePlanes types_;
  Bitboard ours_ = 0;
  Bitboard theirs_ = 0;
  Bitboard en_passant_ = 0;
  int fifty_move_counter_ = 0;
  unsigned castling_rights_ = 0;
  Color side_to_move_ = kWhite;
};

}  // namespace hone::chess
