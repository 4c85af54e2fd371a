#include "binpack/stem.h"

#include <immintrin.h>

#include <algorithm>

#include "base/error.h"
#include "binpack/format.h"
#include "chess/notation.h"

namespace hone::binpack {
namespace {

using chess::Bitboard;
using chess::kBlack;
using chess::kWhite;

// After the occupancy comes a nibble per piece, in ascending order of squares and low nibble
// first, then four 16-bit fields. The occupancy and the fields are big-endian.
constexpr int kNibblesOffset = 8;
constexpr int kMoveOffset = 24;
constexpr int kScoreOffset = 26;
constexpr int kResultAndPlyOffset = 28;
constexpr int kCounterOffset = 30;

// Nibbles below these are 2 * type + colour.
constexpr int kEnPassantPawn = 12;
constexpr int kWhiteCastlingRook = 13;
constexpr int kBlackCastlingRook = 14;
constexpr int kBlackKingToMove = 15;

// Other programs keep this much of the fifty-move counter.
constexpr int kCounterMask = 0xFF;

const char* DecodeBoard(const uint8_t* bytes, chess::Position& position) {
  const Bitboard occupied = LoadBigEndian64(bytes);
  if (chess::PopCount(occupied) > chess::kMaxPieces) return "more than 32 pieces";

  // All squares are decoded at once, from the four sets of squares whose nibble has a given bit.
  const auto squares_with_bit = [&](int bit) -> Bitboard {
    const uint64_t mask = uint64_t{0x1111111111111111} << bit;
    const uint64_t low = _pext_u64(LoadLittleEndian<uint64_t>(bytes + kNibblesOffset), mask);
    const uint64_t high = _pext_u64(LoadLittleEndian<uint64_t>(bytes + kNibblesOffset + 8), mask);
    return _pdep_u64(low | high << 16, occupied);
  };
  const Bitboard bit0 = squares_with_bit(0);
  const Bitboard bit1 = squares_with_bit(1);
  const Bitboard bit2 = squares_with_bit(2);
  const Bitboard bit3 = squares_with_bit(3);
  const Bitboard special = bit2 & bit3;
  const Bitboard plain = occupied & ~special;
  const Bitboard passed_pawn = special & ~bit1 & ~bit0;
  const Bitboard white_rooks = special & ~bit1 & bit0;
  const Bitboard black_rooks = special & bit1 & ~bit0;
  const Bitboard king_to_move = special & bit1 & bit0;

  // The plain pieces' types, in bits 1 to 3, get one added to them.
  const chess::TypePlanes types = {
      (plain & ~bit1) | passed_pawn, (plain & (bit1 ^ bit2)) | king_to_move,
      (plain & (bit3 | (bit1 & bit2))) | white_rooks | black_rooks | king_to_move};
  constexpr Bitboard kBlackHalf = 0xFFFFFFFF00000000;
  const Bitboard black = (plain & bit0) | (passed_pawn & kBlackHalf) | black_rooks | king_to_move;
  position = chess::Position(types, black, king_to_move != 0 ? kBlack : kWhite);

  constexpr Bitboard kWhiteCorners = chess::Bit(chess::kA1) | chess::Bit(chess::kH1);
  constexpr Bitboard kBlackCorners = chess::Bit(chess::kA8) | chess::Bit(chess::kH8);
  if (((white_rooks & ~kWhiteCorners) | (black_rooks & ~kBlackCorners)) != 0) {
    return "a castling right on a rook outside its corners";
  }
  position.set_castling_rights(_pext_u64(white_rooks | black_rooks, kWhiteCorners | kBlackCorners));
  if (passed_pawn != 0) {
    if (chess::PopCount(passed_pawn) > 1) return "several pawns that can be taken en passant";
    position.set_en_passant(chess::EnPassantTwin(chess::LowestSquare(passed_pawn)));
  }
  return position.FindDefect();
}

int NibbleAt(const chess::Position& position, chess::Square square) {
  const chess::PieceType type = position.TypeAt(square);
  const chess::Color color = position.ColorAt(square);
  if (position.en_passant() == chess::Bit(chess::EnPassantTwin(square))) return kEnPassantPawn;
  if (type == chess::kKing && color == kBlack && position.side_to_move() == kBlack) {
    return kBlackKingToMove;
  }
  for (const chess::CastlingSide side : {chess::kLong, chess::kShort}) {
    if (square == chess::CastlingRookSquare(color, side) &&
        position.HasCastlingRight(color, side)) {
      return color == kWhite ? kWhiteCastlingRook : kBlackCastlingRook;
    }
  }
  return 2 * type + color;
}

chess::Move UnpackMove(unsigned bits) {
  const auto kind = static_cast<chess::MoveKind>(bits >> 14);
  const auto promotion = static_cast<chess::PieceType>(chess::kKnight + (bits & 3));
  return {static_cast<chess::Square>(bits >> 8 & 63), static_cast<chess::Square>(bits >> 2 & 63),
          kind, kind == chess::MoveKind::kPromotion ? promotion : chess::kNoPiece};
}

unsigned PackMove(chess::Move move) {
  const int promotion =
      move.kind == chess::MoveKind::kPromotion ? move.promotion - chess::kKnight : 0;
  return static_cast<int>(move.kind) << 14 | move.from << 8 | move.to << 2 | promotion;
}

}  // namespace

const char* DecodeStem(const uint8_t* bytes, Entry& entry) {
  if (const char* defect = DecodeBoard(bytes, entry.position)) return defect;
  entry.position.set_fifty_move_counter(
      static_cast<int>(LoadBigEndian16(bytes + kCounterOffset) & kCounterMask));
  entry.move = UnpackMove(LoadBigEndian16(bytes + kMoveOffset));
  entry.score = Unzigzag(LoadBigEndian16(bytes + kScoreOffset));
  const unsigned result_and_ply = LoadBigEndian16(bytes + kResultAndPlyOffset);
  entry.ply = static_cast<int>(result_and_ply & kMaxStemPly);
  entry.result = static_cast<int8_t>(Unzigzag(result_and_ply >> 14));
  return entry.result < -1 ? "a result that is no win, draw or loss" : nullptr;
}

void EncodeStem(const Entry& entry, uint8_t* bytes) {
  const chess::Position& position = entry.position;
  if (const char* defect = position.FindDefect()) {
    Fail("a binpack cannot hold {}, which has {}", chess::ToFen(position), defect);
  }
  if (entry.ply < 0 || entry.ply > kMaxStemPly) {
    Fail("expected a ply from 0 to {} at the start of a chain, found {}", kMaxStemPly, entry.ply);
  }
  if (entry.result < -1 || entry.result > 1) {
    Fail("expected a result of -1, 0 or 1, found {}", int{entry.result});
  }
  std::fill_n(bytes, kStemBytes, 0);
  Bitboard pieces = position.Occupied();
  StoreBigEndian(pieces, 8, bytes);
  for (int i = 0; pieces != 0; ++i) {
    bytes[kNibblesOffset + i / 2] |= NibbleAt(position, chess::PopLowestSquare(pieces))
                                     << 4 * (i % 2);
  }
  StoreBigEndian(PackMove(entry.move), 2, bytes + kMoveOffset);
  StoreBigEndian(Zigzag(entry.score), 2, bytes + kScoreOffset);
  StoreBigEndian(Zigzag(entry.result) << 14 | entry.ply, 2, bytes + kResultAndPlyOffset);
  StoreBigEndian(position.fifty_move_counter() & kCounterMask, 2, bytes + kCounterOffset);
}

}  // namespace hone::binpack
