#include "chess/fen_board.h"

#include <immintrin.h>

#include <cstring>

#include "chess/mailbox.h"

namespace hone::chess {
namespace {

constexpr char kLowerCase = 0x20;

// Gives each capital that names a piece its own place in a table of 16.
constexpr int SlotOf(int letter) { return (letter + (letter >> 2 & 4)) & 15; }

struct PieceTables {
  CodeTable capitals;
  CodeTable codes = {};
};

constexpr PieceTables kPieces = [] {
  PieceTables tables;
  tables.capitals.fill(kLowerCase);
  for (int type = 0; type < kNumPieceTypes; ++type) {
    const char capital = "PNBRQK"[type];
    tables.capitals[SlotOf(capital)] = capital;
    tables.codes[SlotOf(capital)] = PieceCode(kWhite, static_cast<PieceType>(type));
  }
  return tables;
}();

// By the number of squares up to and including a piece.
constexpr CodeTable kFileBits = {0, 1, 2, 4, 8, 16, 32, 64, 128};

__m256i Bytes(char value) { return _mm256_set1_epi8(value); }
uint64_t TopBits(__m256i bytes) { return static_cast<uint32_t>(_mm256_movemask_epi8(bytes)); }

__m256i LookUp(const CodeTable& table, __m256i slots) {
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(std::bit_cast<__m128i>(table)), slots);
}

// Four ranks, each in a lane of eight letters that ends before the first that is no piece or digit.
// The words have a bit for each letter.
struct HalfBoard {
  [[gnu::always_inline]] explicit HalfBoard(__m256i text) {
    const __m256i slots = _mm256_add_epi8(text, _mm256_srli_epi16(text, 2) & Bytes(4)) & Bytes(15);
    const __m256i is_piece =
        _mm256_cmpeq_epi8(text & Bytes(~kLowerCase), LookUp(kPieces.capitals, slots));
    const __m256i is_digit =
        _mm256_cmpgt_epi8(text, Bytes('0')) & _mm256_cmpgt_epi8(Bytes('9'), text);
    const __m256i known = is_piece | is_digit;
    const __m256i in_rank = known & ~_mm256_add_epi64(known, _mm256_set1_epi64x(1));

    __m256i squares = ((is_piece & Bytes(1)) | (is_digit & text & Bytes(15))) & in_rank;
    squares = _mm256_add_epi8(squares, _mm256_slli_epi64(squares, 8));
    squares = _mm256_add_epi8(squares, _mm256_slli_epi64(squares, 16));
    squares = _mm256_add_epi8(squares, _mm256_slli_epi64(squares, 32));
    full_ranks = TopBits(_mm256_cmpeq_epi8(squares, Bytes(8))) & 0x80808080;
    files = _mm256_sad_epu8(LookUp(kFileBits, squares) & is_piece & in_rank, Bytes(0));

    letters = TopBits(in_rank);
    pieces = TopBits(is_piece & in_rank);
    codes = LookUp(kPieces.codes, slots) | (text & Bytes(kLowerCase));
  }

  uint64_t WithBit(int bit) const { return TopBits(_mm256_slli_epi16(codes, 7 - bit)); }

  __m256i files;  // Those that each rank occupies.
  __m256i codes;
  uint64_t full_ranks;
  uint64_t letters;
  uint64_t pieces;
};

Bitboard JoinRanks(__m256i low, __m256i high) {
  const __m256i placed =
      _mm256_sllv_epi64(low | _mm256_slli_epi64(high, 32), _mm256_setr_epi64x(0, 8, 16, 24));
  const __m128i pair = _mm256_castsi256_si128(placed) | _mm256_extracti128_si256(placed, 1);
  return _mm_cvtsi128_si64(pair | _mm_unpackhi_epi64(pair, pair));
}

}  // namespace

bool ReadFenBoard(const char* text, size_t size, Color side_to_move, Position& position) {
  uint64_t slashes = PlacesOf('/', text);
  std::array<int64_t, 8> ranks;
  size_t start = 0;
#pragma GCC unroll 8
  for (int rank = 7; rank >= 0; --rank, slashes &= slashes - 1) {
    std::memcpy(&ranks[rank], text + start, sizeof ranks[rank]);
    if (rank > 0) start = _tzcnt_u64(slashes) + 1;
  }
  const HalfBoard low(_mm256_setr_epi64x(ranks[0], ranks[1], ranks[2], ranks[3]));
  const HalfBoard high(_mm256_setr_epi64x(ranks[4], ranks[5], ranks[6], ranks[7]));
  // Nothing but the ranks' letters may stand between the slashes, or after the last.
  const uint64_t letters = low.letters | high.letters << 32;
  if (PopCount(low.full_ranks & high.full_ranks) != 4 || PopCount(letters >> 8) + 7U != start ||
      PopCount(letters) + 7U != size) {
    return false;
  }
  const Bitboard occupied = JoinRanks(low.files, high.files);
  const auto plane = [&](int bit) -> Bitboard {
    return _pdep_u64(
        _pext_u64(low.WithBit(bit) | high.WithBit(bit) << 32, low.pieces | high.pieces << 32),
        occupied);
  };
  position = Position({plane(0), plane(1), plane(2)}, plane(5), side_to_move);
  return true;
}

}  // namespace hone::chess
