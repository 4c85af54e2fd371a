// Decodes a chunk, checking every index and bound. Whatever the bytes, each entry delivered has a
// board without a defect (see chess::Position::FindDefect), and each move that is replayed is
// playable. Moves are not tested for leaving the king in check.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "binpack/chunk.h"
#include "binpack/entry.h"
#include "binpack/format.h"

namespace hone::binpack {

struct Chain {
  std::span<const uint8_t> bytes;  // Can be copied as they are into any chunk.
  unsigned entries = 0;
  Entry last;
};

class ChunkDecoder {
 public:
  explicit ChunkDecoder(const ChunkView& chunk) : chunk_(chunk) {}

  bool Done() const { return next_chain_ == chunk_.payload.size(); }

  // Where the next chain starts in the payload.
  size_t next_chain() const { return next_chain_; }

  // The first entry of the next chain, without moving on.
  Entry PeekStem() const;

  // The length of the next chain, once PeekStem() has accepted it.
  unsigned NextChainEntries() const {
    return 1 + LoadBigEndian16(&chunk_.payload[next_chain_ + kStemBytes]);
  }

  // Calls visit(const Entry&) for each entry of the next chain. The visitor is inlined, and what
  // it does not look at is not computed. To keep the entry in registers, a visitor passes only
  // copies of it to functions that are not inlined.
  template <typename Visitor>
  Chain DecodeChain(Visitor&& visit) {
    return DecodeChain(PeekStem(), visit);
  }

  // The same, for a caller that already has the result of PeekStem().
  template <typename Visitor>
  [[gnu::flatten]] Chain DecodeChain(const Entry& stem, Visitor&& visit) {
    const uint8_t* chain = chunk_.payload.data() + next_chain_;
    const unsigned entries = NextChainEntries();
    size_t bit = 8 * (next_chain_ + kChainHeaderBytes);
    Entry entry = stem;
    for (unsigned left = entries - 1;; --left) {
      visit(static_cast<const Entry&>(entry));
      if (left == 0) break;
      entry.position.Play(entry.move);
      ++entry.ply;
      entry.result = static_cast<int8_t>(-entry.result);
      ReadMoveAndScore(bit, entry);
    }
    const size_t size = (bit + 7) / 8 - next_chain_;
    next_chain_ += size;
    return {{chain, size}, entries, entry};
  }

  Chain SkipChain() {
    return DecodeChain([](const Entry&) {});
  }

 private:
  // The bits of one entry, which are at most 29, at the top of a word.
  struct Bits {
    unsigned Take(unsigned width) {
      const auto value = static_cast<unsigned>(word >> 32 << width >> 32);
      word <<= width;
      taken += width;
      return value;
    }

    uint64_t word;
    unsigned taken = 0;
  };

  // The two digits of a score's change in each 10 bits of movetext.
  static const std::array<uint8_t, 1024> kScoreDigits;

  [[gnu::always_inline]] void ReadMoveAndScore(size_t& bit, Entry& entry) const {
    const size_t byte = bit / 8;
    const bool near_end = byte + 8 > chunk_.payload.size();
    Bits bits = {(near_end ? LoadTail(byte) : LoadBigEndian64(chunk_.payload.data() + byte))
                 << bit % 8};
    entry.move = ReadMove(bits, entry.position, byte);
    entry.score = static_cast<int16_t>(ReadScoreChange(bits, byte) - entry.score);
    bit += bits.taken;
    if (near_end && bit > 8 * chunk_.payload.size()) [[unlikely]] {
      FailAt(byte, "more moves in this chain", "the end of the chunk");
    }
  }

  [[gnu::always_inline]] chess::Move ReadMove(Bits& bits, const chess::Position& position,
                                              size_t byte) const {
    const unsigned pieces = chess::PopCount(position.ours());
    const unsigned piece = bits.Take(IndexWidth(pieces));
    if (piece >= pieces) [[unlikely]]
      FailIndex(byte, "piece", piece, pieces);
    const chess::Square from = chess::LowestSquare(chess::NthBit(position.ours(), piece));

    const MoveChoices choices(position, from);
    const unsigned count = choices.Count();
    if (count == 0) [[unlikely]]
      FailAt(byte, "a move", "a piece that cannot move");
    const unsigned choice = bits.Take(IndexWidth(count));
    const chess::Bitboard to = chess::NthBit(choices.destinations, choice);
    const chess::Bitboard rare =
        position.Pieces(chess::kKing) |
        (choices.pawn_destinations & (chess::kEndRanks | position.en_passant()));
    if ((to & ~rare) == 0) [[unlikely]]
      return RareMove(position, from, choice, byte);
    return {from, chess::LowestSquare(to)};
  }

  // Up to four groups of five bits, least significant first: "another follows", then a digit.
  [[gnu::always_inline]] int ReadScoreChange(Bits& bits, size_t byte) const {
    constexpr uint64_t kAnotherFollows = uint64_t{0b10000'10000'10000'10000} << 44;
    const uint64_t last_groups = ~bits.word & kAnotherFollows;
    if (last_groups == 0) [[unlikely]]
      FailAt(byte, "a score of 16 bits", "a longer one");
    const unsigned width = std::countl_zero(last_groups) + 5;
    const uint64_t groups = bits.word & ~(~uint64_t{0} >> width);
    bits.taken += width;
    return Unzigzag(kScoreDigits[groups >> 54] | kScoreDigits[groups >> 44 & 1023] << 8);
  }

  // Castling, en passant, promotion, and choices that do not exist or take a king.
  chess::Move RareMove(chess::Position position, chess::Square from, unsigned choice,
                       size_t byte) const;

  // As LoadBigEndian64, with zeros beyond the end of the payload.
  [[gnu::cold]] uint64_t LoadTail(size_t byte) const;

  [[noreturn, gnu::cold]] void FailAt(size_t byte, std::string_view expected,
                                      std::string_view found) const;
  [[noreturn, gnu::cold]] void FailIndex(size_t byte, std::string_view what, unsigned index,
                                         unsigned count) const;
  void RequirePlayable(const chess::Position& position, chess::Move move, size_t byte) const;

  ChunkView chunk_;
  size_t next_chain_ = 0;
};

template <typename Visitor>
void ForEachEntry(const ChunkView& chunk, Visitor&& visit) {
  for (ChunkDecoder decoder(chunk); !decoder.Done();) decoder.DecodeChain(visit);
}

}  // namespace hone::binpack
