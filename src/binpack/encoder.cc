#include "binpack/encoder.h"

#include <algorithm>
#include <array>

#include "binpack/format.h"
#include "binpack/stem.h"
#include "chess/moves.h"

namespace hone::binpack {

bool ChainEncoder::Continues(const Entry& entry) const {
  return chain_open_ && continuations_ < kMaxContinuations && entry.ply == expected_.ply &&
         entry.result == expected_.result && entry.position.SameBoard(expected_.position) &&
         chess::IsPlayable(entry.position, entry.move);
}

void ChainEncoder::Extend(const Entry& entry) {
  PutMove(entry.position, entry.move);
  // The mover has changed, so a steady evaluation makes the sum of the two scores small.
  unsigned change = Zigzag(static_cast<int16_t>(entry.score + last_score_));
  for (; change > 15; change >>= 4) PutBits(16 | (change & 15), 5);
  PutBits(change, 5);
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

void ChainEncoder::AddChains(std::span<const uint8_t> chains) {
  bytes_.insert(bytes_.end(), chains.begin(), chains.end());
  free_bits_ = 0;
  chain_open_ = false;
}

void ChainEncoder::Clear() {
  bytes_.clear();
  chain_open_ = false;
}

void ChainEncoder::PutBits(unsigned value, unsigned width) {
  while (width > 0) {
    if (free_bits_ == 0) {
      bytes_.push_back(0);
      free_bits_ = 8;
    }
    const unsigned now = std::min(width, free_bits_);
    width -= now;
    free_bits_ -= now;
    bytes_.back() |= (value >> width & ((1U << now) - 1)) << free_bits_;
  }
}

void ChainEncoder::PutMove(const chess::Position& position, chess::Move move) {
  PutBits(chess::CountBelow(position.ours(), move.from),
          IndexWidth(chess::PopCount(position.ours())));
  const MoveChoices choices(position, move.from);
  unsigned choice = chess::CountBelow(choices.destinations, move.to);
  if (move.kind == chess::MoveKind::kPromotion) {
    choice = 4 * choice + (move.promotion - chess::kKnight);
  } else if (move.kind == chess::MoveKind::kCastling) {
    choice = chess::SideOfCastling(move) == chess::kLong ? choices.NumDestinations()
                                                         : choices.Count() - 1;
  }
  PutBits(choice, IndexWidth(choices.Count()));
}

void ChainEncoder::Follow(const Entry& entry) {
  expected_.position = entry.position;
  expected_.position.Play(entry.move);
  expected_.ply = entry.ply + 1;
  expected_.result = static_cast<int8_t>(-entry.result);
  last_score_ = entry.score;
}

}  // namespace hone::binpack
