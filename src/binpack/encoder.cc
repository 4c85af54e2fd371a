#include "binpack/encoder.h"

#include <algorithm>
#include <array>

#include "binpack/format.h"
#include "binpack/stem.h"
#include "chess/moves.h"

namespace hone::binpack {
namespace {

// An entry's movetext, of at most 29 bits.
struct Code {
  void Append(unsigned more, unsigned more_width) {
    bits = bits << more_width | more;
    width += more_width;
  }

  uint64_t bits = 0;
  unsigned width = 0;
};

[[gnu::always_inline]] inline Code EncodeEntry(const Entry& entry, int16_t last_score) {
  const chess::Move move = entry.move;
  const chess::Bitboard ours = entry.position.ours();
  Code code;
  code.Append(chess::CountBelow(ours, move.from), IndexWidth(chess::PopCount(ours)));
  const MoveChoices choices(entry.position, move.from);
  unsigned choice = chess::CountBelow(choices.destinations, move.to);
  if (move.kind == chess::MoveKind::kPromotion) {
    choice = 4 * choice + (move.promotion - chess::kKnight);
  } else if (move.kind == chess::MoveKind::kCastling) {
    choice = chess::SideOfCastling(move) == chess::kLong ? choices.NumDestinations()
                                                         : choices.Count() - 1;
  }
  code.Append(choice, IndexWidth(choices.Count()));

  // The mover has changed, so a steady evaluation makes the sum of the two scores small. Its
  // digits go least significant first, each after a bit that says whether another follows.
  const unsigned change = Zigzag(static_cast<int16_t>(entry.score + last_score));
  const unsigned width = 5 * ((35 - _lzcnt_u32(change | 1)) / 4);
  const unsigned groups = (change & 15) << 15 | (change >> 4 & 15) << 10 | (change >> 8 & 15) << 5 |
                          change >> 12 | 0b10000'10000'10000'10000;
  code.Append(groups >> (20 - width) ^ 16, width);
  return code;
}

}  // namespace

bool ChainEncoder::Continues(const Entry& entry) const {
  return chain_open_ && continuations_ < kMaxContinuations && entry.ply == expected_.ply &&
         entry.result == expected_.result && entry.position.SameBoard(expected_.position) &&
         chess::IsPlayable(entry.position, entry.move);
}

void ChainEncoder::Extend(const Entry& entry) {
  const Code code = EncodeEntry(entry, last_score_);
  unsigned left = code.width;
  for (; left > free_bits_; free_bits_ = 8) {
    left -= free_bits_;
    bytes_.back() |= code.bits >> left & ((1U << free_bits_) - 1);
    bytes_.push_back(0);
  }
  free_bits_ -= left;
  bytes_.back() |= (code.bits & ((1U << left) - 1)) << free_bits_;
  StoreBigEndian(++continuations_, 2, &bytes_[chain_start_ + kStemBytes]);
  Follow(entry);
}

void ChainEncoder::StartChain(const Entry& entry) {
  std::array<uint8_t, kChainHeaderBytes> header{};
  EncodeStem(entry, header.data());
  chain_start_ = bytes_.size();
  AddChains(header);
  continuations_ = 0;
  chain_open_ = chess::IsPlayable(entry.position, entry.move);
  if (chain_open_) Follow(entry);
}

void ChainEncoder::AddRun(std::span<const Entry> run) {
  size_t size = bytes_.size();
  bytes_.resize(size + kChainHeaderBytes + 4 * run.size() + sizeof(uint64_t));
  uint8_t* const bytes = bytes_.data();
  EncodeStem(run[0], bytes + size);
  StoreBigEndian(run.size() - 1, 2, bytes + size + kStemBytes);
  size += kChainHeaderBytes;
  Code unwritten;
  for (size_t i = 1; i < run.size(); ++i) {
    const Code code = EncodeEntry(run[i], run[i - 1].score);
    unwritten.Append(code.bits, code.width);
    const uint64_t word = __builtin_bswap64(unwritten.bits << (64 - unwritten.width));
    std::memcpy(bytes + size, &word, sizeof word);
    size += unwritten.width / 8;
    unwritten.width %= 8;
  }
  bytes_.resize(size + (unwritten.width + 7) / 8);
  free_bits_ = 0;
  chain_open_ = false;
}

void ChainEncoder::AddChains(std::span<const uint8_t> chains) {
  bytes_.insert(bytes_.end(), chains.begin(), chains.end());
  free_bits_ = 0;
  chain_open_ = false;
}

void ChainEncoder::Clear() {
  bytes_.clear();
  chain_open_ = false;
}

void ChainEncoder::Follow(const Entry& entry) {
  expected_.position = entry.position;
  expected_.position.Play(entry.move);
  expected_.ply = entry.ply + 1;
  expected_.result = static_cast<int8_t>(-entry.result);
  last_score_ = entry.score;
}

}  // namespace hone::binpack
