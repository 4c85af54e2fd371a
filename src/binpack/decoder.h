// Decodes a chunk, checking every index and bound. Whatever the bytes, each entry delivered has a
// board without a defect (see chess::Position::FindDefect), and each move that is replayed is
// playable. Moves are not tested for leaving the king in check.
#pragma once

#include <array>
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
  void PeekStem(Entry& stem) const;
  Entry PeekStem() const {
    Entry stem;
    PeekStem(stem);
    return stem;
  }

  // The length of the next chain, once PeekStem() has accepted it.
  unsigned NextChainEntries() const {
    return 1 + LoadBigEndian16(&chunk_.payload[next_chain_ + kStemBytes]);
  }

  // Calls visit(const Entry&) for each entry of the next chain. The visitor is inlined, and the
  // entry is never copied for it. To keep the entry in registers, a visitor passes only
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
    Entry entry;
    stem.CopyFieldsTo(entry);
    unsigned left = entries;
    const auto visit_and_play = [&](chess::Move move) {
      entry.move = move;
      visit(static_cast<const Entry&>(entry));
      if (--left == 0) return;
      entry.position.Play(move);
      ++entry.ply;
      entry.result = static_cast<int8_t>(-entry.result);
    };
    visit_and_play(stem.move);
    Bits bits = {WordAt(bit)};
    while (left != 0) {
      const size_t byte = bit / 8;
      const MoveCode code = ReadMove(bits, WordAt(bit), entry.position, byte);
      entry.score = static_cast<int16_t>(ReadScoreChange(bits, byte) - entry.score);
      bit += bits.taken;
      if (bit > 8 * chunk_.payload.size()) [[unlikely]] {
        FailAt(byte, "more moves in this chain", "the end of the chunk");
      }
      // Two calls, so that the usual one is compiled knowing that the move is ordinary.
      if (code.ordinary) [[likely]] {
        visit_and_play({code.from, chess::LowestSquare(code.to)});
      } else {
        visit_and_play(RareMove(entry.position, code.from, code.choice, byte));
      }
    }
    const size_t size = (bit + 7) / 8 - next_chain_;
    next_chain_ += size;
    Chain decoded = {{chain, size}, entries, {}};
    entry.CopyFieldsTo(decoded.last);
    return decoded;
  }

  Chain SkipChain() {
    return DecodeChain([](const Entry&) {});
  }

  // The same, in place of the result of PeekStem().
  void SkipToLastEntry(Entry& stem) {
    if (NextChainEntries() == 1) {
      next_chain_ += kChainHeaderBytes;
    } else {
      DecodeChain(stem, [](const Entry&) {}).last.CopyFieldsTo(stem);
    }
  }

 private:
  // Movetext at the top of a word.
  struct Bits {
    void Skip(unsigned width) {
      word <<= width;
      taken += width;
    }
    unsigned PeekIndex(unsigned count) const { return word >> 32 >> (32 - IndexWidth(count)); }

    uint64_t word;
    unsigned taken = 0;
  };

  struct MoveCode {
    chess::Square from;
    unsigned choice;
    chess::Bitboard to;
    bool ordinary;  // Otherwise it takes RareMove() to tell what the move is.
  };

  // The two digits of a score's change in each 10 bits of movetext.
  static const std::array<uint8_t, 1024> kScoreDigits;

  // At least 57 bits from this one on, with zeros beyond the end of the payload.
  uint64_t WordAt(size_t bit) const {
    const size_t byte = bit / 8;
    const bool near_end = byte + 8 > chunk_.payload.size();
    return (near_end ? LoadTail(byte) : LoadBigEndian64(&chunk_.payload[byte])) << bit % 8;
  }

  // An entry takes at most 29 bits, so what the last one left in `bits` holds the piece's index.
  // Using that spares the wait for `fresh`, the same place loaded anew.
  [[gnu::always_inline]] MoveCode ReadMove(Bits& bits, uint64_t fresh,
                                           const chess::Position& position, size_t byte) const {
    const unsigned pieces = chess::PopCount(position.ours());
    const unsigned piece = bits.PeekIndex(pieces);
    bits = {fresh};
    bits.Skip(IndexWidth(pieces));
    if (piece >= pieces) [[unlikely]]
      FailIndex(byte, "piece", piece, pieces);
    const chess::Square from = chess::LowestSquare(chess::NthBit(position.ours(), piece));

    const MoveChoices choices(position, from);
    const unsigned count = choices.Count();
    if (count == 0) [[unlikely]]
      FailAt(byte, "a move", "a piece that cannot move");
    const unsigned choice = bits.PeekIndex(count);
    bits.Skip(IndexWidth(count));
    const chess::Bitboard to = chess::NthBit(choices.destinations, choice);
    const chess::Bitboard rare =
        position.Pieces(chess::kKing) |
        (choices.pawn_destinations & (chess::kEndRanks | position.en_passant()));
    return {from, choice, to, (to & ~rare) != 0};
  }

  // Up to four groups of five bits, least significant first: "another follows", then a digit.
  [[gnu::always_inline]] int ReadScoreChange(Bits& bits, size_t byte) const {
    constexpr uint64_t kAnotherFollows = uint64_t{0b10000'10000'10000'10000} << 44;
    const uint64_t last_groups = ~bits.word & kAnotherFollows;
    if (last_groups == 0) [[unlikely]]
      FailAt(byte, "a score of 16 bits", "a longer one");
    const unsigned width = _lzcnt_u64(last_groups) + 5;
    const uint64_t groups = bits.word & ~(~uint64_t{0} >> width);
    bits.Skip(width);
    return Unzigzag(kScoreDigits[groups >> 54] | kScoreDigits[groups >> 44 & 1023] << 8);
  }

  // Castling, en passant, promotion, and choices that do not exist or take a king.
  chess::Move RareMove(chess::Position position, chess::Square from, unsigned choice,
                       size_t byte) const;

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
