#include "binpack/fixed_records.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "binpack/packed_board.h"
#include "chess/mailbox.h"
#include "chess/moves.h"
#include "chess/notation.h"

namespace hone::binpack {
namespace {

using chess::Bitboard;
using chess::kBlack;
using chess::kWhite;

// A .bin record starts with a string of bits, the least significant first: the side to move, the
// two kings' squares, every other square from a8 to h1, the rights, en passant and the counters.
constexpr size_t kBinBoardBytes = 32;
struct BinTail {
  int16_t score;
  uint16_t move;
  uint16_t ply;
  int8_t result;
  uint8_t padding = 0xFF;
};
static_assert(kBinBoardBytes + sizeof(BinTail) == kBinBytes);

constexpr MoveLayout kBinMoves = {.from_shift = 6, .kind_codes = {0, 1, 3, 2}};

// An empty square is a 0 bit. A piece is a 1, three bits of type and one of colour.
constexpr chess::CodeTable kBinCodes = {0, 1, 3, 5, 7, 9, 0, 0, 0, 17, 19, 21, 23, 25, 0, 0};
constexpr chess::CodeTable kBinMasks = {1, 31, 31, 31, 31, 31, 0, 0, 0, 31, 31, 31, 31, 31, 0, 0};

// Between the order KQkq and that of chess::CastlingRight(), either way.
unsigned SwapWings(unsigned rights) { return (rights & 5) << 1 | (rights >> 1 & 5); }

// After a PackedBoard in which the mover is white.
struct BulletTail {
  int16_t score;
  uint8_t result;  // From 0 for a loss.
  uint8_t our_king;
  uint8_t their_king;  // From their own side.
  std::array<uint8_t, 3> spare = {};
};
static_assert(PackedBoard::kBytes + sizeof(BulletTail) == kBulletBytes);

class BitWriter {
 public:
  explicit BitWriter(uint8_t* out) : out_(out) {}

  // At most 56 bits.
  void Put(uint64_t value, unsigned width) {
    word_ |= value << used_;
    used_ += width;
    std::memcpy(out_, &word_, sizeof word_);
    out_ += used_ / 8;
    word_ >>= used_ & 56;
    used_ %= 8;
  }

 private:
  uint8_t* out_;
  uint64_t word_ = 0;
  unsigned used_ = 0;
};

// At least 57 bits. No place in a board of 32 pieces takes this beyond the record.
uint64_t BitsAt(const uint8_t* bytes, unsigned bit) {
  return LoadLittleEndian<uint64_t>(bytes + bit / 8) >> bit % 8;
}

// Takes what a BitWriter does, and compares it with a record.
class BitComparer {
 public:
  explicit BitComparer(const uint8_t* bytes) : bytes_(bytes) {}

  void Put(uint64_t value, unsigned width) {
    differences_ |= _bzhi_u64(BitsAt(bytes_, bit_) ^ value, width);
    bit_ += width;
  }
  bool same() const { return differences_ == 0; }

 private:
  const uint8_t* bytes_;
  unsigned bit_ = 0;
  uint64_t differences_ = 0;
};

template <class Bits>
[[gnu::always_inline]] inline void EncodeBinBoard(const chess::Position& position,
                                                  unsigned full_move, Bits& bits) {
  const unsigned side = position.side_to_move();
  const Bitboard kings = position.Pieces(chess::kKing);
  bits.Put(side | chess::LowestSquare(kings & position.ours()) << (1 + 6 * side) |
               chess::LowestSquare(kings & position.theirs()) << (7 - 6 * side),
           13);
  const auto codes = chess::TranslateRanks(position, kBinCodes);
  const auto masks = chess::TranslateRanks(position, kBinMasks);
#pragma GCC unroll 8
  for (int rank = 7; rank >= 0; --rank)
    bits.Put(_pext_u64(codes[rank], masks[rank]), chess::PopCount(masks[rank]));
  const unsigned rights = SwapWings(position.castling_rights());
  const unsigned counter = position.fifty_move_counter();
  const uint64_t counters = (counter & 63) | full_move << 6 | (counter >> 6 & 1) << 22;
  if (position.en_passant() == 0) {
    bits.Put(rights | counters << 5, 28);
  } else {
    bits.Put(rights | 16 | chess::LowestSquare(position.en_passant()) << 5 | counters << 11, 34);
  }
}

// Gives each square without a king the bits that start at it, and moves `bit` past them all. False
// if they hold too many pieces.
bool ReadBinSquares(const uint8_t* bytes, unsigned& bit, chess::Mailbox& codes) {
  constexpr unsigned kSquares = chess::kNumSquares - 2;
  constexpr unsigned kMostPieceBits = 4 * (chess::kMaxPieces - 2);
  const unsigned first = bit;
  // Eleven squares take at most 55 bits, and always as many steps, which do not branch.
  for (unsigned start = 0; start < kSquares; start += 11) {
    if (bit - first - start > kMostPieceBits) return false;
    uint64_t word = BitsAt(bytes, bit);
#pragma GCC unroll 11
    for (unsigned square = start; square < std::min(start + 11, kSquares); ++square) {
      const unsigned width = 1 + 4 * (word & 1);
      codes[square] = word;
      word >>= width;
      bit += width;
    }
  }
  return bit - first - kSquares <= kMostPieceBits;
}

const char* DecodeBinBoard(const uint8_t* bytes, chess::Position& position) {
  const uint64_t head = BitsAt(bytes, 0);
  const Bitboard black_king = chess::Bit(head >> 7 & 63);
  const Bitboard kings = chess::Bit(head >> 1 & 63) | black_king;
  if (kings == black_king) return "both kings on one square";
  unsigned bit = 13;
  chess::Mailbox codes{};
  if (!ReadBinSquares(bytes, bit, codes)) return "more than 32 pieces";
  const Bitboard pieces = chess::SquaresWithBit(codes, 0);
  const auto plane = [&](int code_bit) -> Bitboard {
    return __builtin_bswap64(
        _pdep_u64(chess::SquaresWithBit(codes, code_bit) & pieces, ~__builtin_bswap64(kings)));
  };
  const Bitboard bit0 = plane(1);
  const Bitboard bit1 = plane(2);
  const Bitboard bit2 = plane(3);
  if ((bit2 & (bit0 | bit1)) != 0) return "a piece of no known type";
  position = chess::Position(TypesOfBits(plane(0) | kings, bit0 | kings, bit1, bit2 | kings),
                             plane(4) | black_king, static_cast<chess::Color>(head & 1));

  const uint64_t rest = BitsAt(bytes, bit);
  const bool has_target = (rest & 16) != 0;
  const uint64_t counters = rest >> (has_target ? 11 : 5);
  position.set_castling_rights(SwapWings(rest & 15));
  position.set_fifty_move_counter(static_cast<int>((counters & 63) | (counters >> 22 & 1) << 6));
  return CompleteBoard(position, has_target ? rest >> 5 & 63 : chess::kNumSquares);
}

// Encoding the board that the last move leads to is quicker than decoding and checking one.
bool GuessBinBoard(const uint8_t* bytes, const Entry& previous, int ply,
                   chess::Position& position) {
  if (ply != previous.ply + 1 || previous.move.IsNone()) return false;
  chess::Position guess;
  previous.position.CopyFieldsTo(guess);
  guess.Play(previous.move);
  guess.CopyFieldsTo(position);
  BitComparer bits(bytes);
  EncodeBinBoard(guess, ply / 2 + 1, bits);
  return guess.fifty_move_counter() < 128 && bits.same();
}

}  // namespace

const char* DecodeBin(const uint8_t* bytes, const Entry& previous, Entry& entry) {
  const auto tail = std::bit_cast<BinTail>(LoadLittleEndian<uint64_t>(bytes + kBinBoardBytes));
  if (!GuessBinBoard(bytes, previous, tail.ply, entry.position)) {
    if (const char* defect = DecodeBinBoard(bytes, entry.position)) return defect;
    if (entry.position.OpponentInCheck()) return "the side that is not to move in check";
  }
  if (tail.result < -1 || tail.result > 1) return "a result that is no win, draw or loss";
  entry.score = tail.score;
  entry.ply = tail.ply;
  entry.result = tail.result;
  const chess::Move move = kBinMoves.Unpack(tail.move);
  entry.move = move.IsNone() ? chess::Move() : move;
  return move.IsNone() || chess::IsLegal(entry.position, move) ? nullptr : "an illegal move";
}

uint8_t* EncodeBin(std::span<const Entry> entries, uint8_t* out) {
  for (const Entry& entry : entries) {
    if (entry.ply > UINT16_MAX) {
      Fail("expected a ply up to {} for .bin, found {} in {}", UINT16_MAX, entry.ply,
           chess::ToFen(entry.position));
    }
    std::memset(out, 0, kBinBoardBytes);
    BitWriter bits(out);
    EncodeBinBoard(entry.position, entry.ply / 2 + 1, bits);
    const BinTail tail = {entry.score, static_cast<uint16_t>(kBinMoves.Pack(entry.move)),
                          static_cast<uint16_t>(entry.ply), entry.result};
    std::memcpy(out + kBinBoardBytes, &tail, sizeof tail);
    out += kBinBytes;
  }
  return out;
}

const char* DecodeBullet(const uint8_t* bytes, Entry& entry) {
  PackedBoard board;
  if (const char* defect = board.Load(bytes)) return defect;
  if (board.castling_rooks != 0) return "a piece of no known type";
  const auto tail =
      std::bit_cast<BulletTail>(LoadLittleEndian<uint64_t>(bytes + PackedBoard::kBytes));
  entry = {chess::Position(board.types, board.black, kWhite),
           {},
           tail.score,
           static_cast<int8_t>(tail.result - 1)};
  if (const char* defect = entry.position.FindDefect()) return defect;
  if (tail.result > 2) return "a result that is no win, draw or loss";
  if (tail.our_king != entry.position.KingSquare(kWhite) ||
      tail.their_king != chess::Relative(kBlack, entry.position.KingSquare(kBlack))) {
    return "kings' squares that differ from the board's";
  }
  return nullptr;
}

uint8_t* EncodeBullet(std::span<const Entry> entries, uint8_t* out) {
  for (const Entry& entry : entries) {
    const TrainingPosition seen = ToTrainingPosition(entry);
    PackedBoard{seen.types, seen.theirs}.Store(out);
    const BulletTail tail = {entry.score, static_cast<uint8_t>(entry.result + 1),
                             seen.KingSquare(0), chess::Relative(kBlack, seen.KingSquare(1))};
    std::memcpy(out + PackedBoard::kBytes, &tail, sizeof tail);
    out += kBulletBytes;
  }
  return out;
}

void RequireWholeRecords(Format format, std::string_view file, uint64_t size) {
  const size_t rest = size % RecordBytes(format);
  if (rest == 0) return;
  FailAtOffset(file, size - rest,
               fmt::format("a {} record of {} bytes", FactsOf(format).name, RecordBytes(format)),
               fmt::format("the end of the file after {}: the file is truncated", rest));
}

void DecodeRecord(const ChunkView& records, size_t at, const Entry& previous, Entry& entry) {
  const uint8_t* bytes = &records.payload[at];
  const char* defect = records.format == Format::kBin ? DecodeBin(bytes, previous, entry)
                                                      : DecodeBullet(bytes, entry);
  if (defect == nullptr) return;
  FailAtOffset(records.file, records.offset + at,
               fmt::format("a {} record", FactsOf(records.format).name), defect);
}

}  // namespace hone::binpack
