#include "chess/text_writer.h"

#include "chess/mailbox.h"

namespace hone::chess {
namespace {

constexpr CodeTable kLetters = {0, 'P', 'N', 'B', 'R', 'Q', 'K', 0,
                                0, 'p', 'n', 'b', 'r', 'q', 'k', 0};

// Of a rank's eight bytes, the text keeps the pieces and the first of each run of empty squares.
struct RankText {
  uint64_t digits = 0;
  uint64_t kept = 0;
};

// By the occupied squares of the rank.
constexpr auto kRankTexts = [] {
  std::array<RankText, 256> texts{};
  for (unsigned occupied = 0; occupied < texts.size(); ++occupied) {
    for (int file = 0; file < 8;) {
      const int empty = std::countr_zero((occupied | 256) >> file);
      texts[occupied].kept |= uint64_t{0xFF} << 8 * file;
      if (empty > 0) texts[occupied].digits |= static_cast<uint64_t>('0' + empty) << 8 * file;
      file += empty > 0 ? empty : 1;
    }
  }
  return texts;
}();

// By the sum of CastlingRight()s.
constexpr char kRights[16][8] = {"-", "Q",  "K",  "KQ",  "q",  "Qq",  "Kq",  "KQq",
                                 "k", "Qk", "Kk", "KQk", "kq", "Qkq", "Kkq", "KQkq"};

char* WriteSquare(Square square, char* out) {
  out[0] = static_cast<char>('a' + FileOf(square));
  out[1] = static_cast<char>('1' + RankOf(square));
  return out + 2;
}

char* WriteBoard(const Position& position, char* out) {
  const std::array<uint64_t, 8> letters = TranslateRanks(position, kLetters);
  const Bitboard occupied = position.Occupied();
#pragma GCC unroll 8
  for (int rank = 7; rank >= 0; --rank) {
    const RankText& shape = kRankTexts[occupied >> 8 * rank & 0xFF];
    const uint64_t text = _pext_u64(letters[rank] | shape.digits, shape.kept);
    std::memcpy(out, &text, sizeof text);
    out += PopCount(shape.kept) >> 3;
    if (rank > 0) *out++ = '/';
  }
  return out;
}

}  // namespace

char* WriteFen(const Position& position, int full_move, char* out) {
  out = WriteText(" w ", WriteBoard(position, out));
  out[-2] = "wb"[position.side_to_move()];
  const unsigned rights = position.castling_rights();
  std::memcpy(out, kRights[rights], sizeof kRights[rights]);
  out = WriteText(" ", out + PopCount(rights) + static_cast<int>(rights == 0));
  out = position.en_passant() == 0 ? WriteText("-", out)
                                   : WriteSquare(LowestSquare(position.en_passant()), out);
  out = WriteNumber(position.fifty_move_counter(), WriteText(" ", out));
  return WriteNumber(full_move, WriteText(" ", out));
}

char* WriteUci(Move move, char* out) {
  if (move.IsNone()) return WriteText("0000", out);
  out = WriteSquare(move.from, out);
  out = WriteSquare(move.kind == MoveKind::kCastling ? CastledKingSquare(move) : move.to, out);
  if (move.kind == MoveKind::kPromotion)
    *out++ = static_cast<char>(kLetters[PieceCode(kBlack, move.promotion)]);
  return out;
}

}  // namespace hone::chess
