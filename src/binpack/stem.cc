#include "binpack/stem.h"

#include <immintrin.h>

#include "base/error.h"
#include "binpack/format.h"
#include "binpack/packed_board.h"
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

// Other programs keep this much of the fifty-move counter.
constexpr int kCounterMask = 0xFF;

// A nibble is 2 * type + colour, or 12 for a pawn that can be taken en passant, 13 and 14 for a
// white and a black rook that may castle, and 15 for the black king if it is black's move.
const char* DecodeBoard(const uint8_t* bytes, chess::Position& position) {
  const Bitboard occupied = LoadBigEndian64(bytes);
  if (chess::PopCount(occupied) > chess::kMaxPieces) return "more than 32 pieces";

  // All squares are decoded at once, from the four sets of squares whose nibble has a given bit.
  const auto [bit0, bit1, bit2, bit3] = UnpackNibbles(bytes + kNibblesOffset, occupied);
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

NibblePlanes NibblesOf(const chess::Position& position) {
  const Bitboard black = position.Pieces(kBlack);
  const Bitboard passed_pawn =
      position.side_to_move() == kWhite ? position.en_passant() >> 8 : position.en_passant() << 8;
  const Bitboard rooks = CastlingRooks(position);
  const Bitboard king_to_move = black & position.ours() & position.Pieces(chess::kKing);
  const Bitboard special = passed_pawn | rooks | king_to_move;
  const auto [bit0, bit1, bit2] = TypeBits(position.types());
  return {(black & ~special) | (rooks & ~black) | king_to_move,
          (bit0 & ~special) | (rooks & black) | king_to_move, bit1 | special, bit2 | special};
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
  StoreBigEndian(position.Occupied(), 8, bytes);
  PackNibbles(NibblesOf(position), position.Occupied(), bytes + kNibblesOffset);
  StoreBigEndian(PackMove(entry.move), 2, bytes + kMoveOffset);
  StoreBigEndian(Zigzag(entry.score), 2, bytes + kScoreOffset);
  StoreBigEndian(Zigzag(entry.result) << 14 | entry.ply, 2, bytes + kResultAndPlyOffset);
  StoreBigEndian(position.fifty_move_counter() & kCounterMask, 2, bytes + kCounterOffset);
}

}  // namespace hone::binpack
