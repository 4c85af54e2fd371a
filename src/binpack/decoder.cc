#include "binpack/decoder.h"

#include <algorithm>
#include <string>

#include "binpack/stem.h"
#include "chess/moves.h"
#include "chess/notation.h"

namespace hone::binpack {

constinit const std::array<uint8_t, 1024> ChunkDecoder::kScoreDigits = [] {
  std::array<uint8_t, 1024> digits{};
  for (unsigned bits = 0; bits < digits.size(); ++bits)
    digits[bits] = (bits >> 5 & 15) | (bits & 15) << 4;
  return digits;
}();

void ChunkDecoder::PeekStem(Entry& stem) const {
  const std::span<const uint8_t> rest = chunk_.payload.subspan(next_chain_);
  if (rest.size() < kChainHeaderBytes) {
    FailAt(next_chain_, "a chain of at least 34 bytes",
           std::to_string(rest.size()) + " before the end of the chunk");
  }
  if (const char* defect = DecodeStem(rest.data(), stem)) {
    FailAt(next_chain_, "a position at the start of a chain", defect);
  }
  if (NextChainEntries() > 1) RequirePlayable(stem.position, stem.move, next_chain_);
}

chess::Move ChunkDecoder::RareMove(chess::Position position, chess::Square from, unsigned choice,
                                   size_t byte) const {
  const MoveChoices choices(position, from);
  if (choice >= choices.Count()) FailIndex(byte, "move", choice, choices.Count());
  const auto destination = [&](unsigned index) {
    return chess::LowestSquare(chess::NthBit(choices.destinations, index));
  };
  chess::Move move;
  if (choices.Promotes()) {
    move = {from, destination(choice / 4), chess::MoveKind::kPromotion,
            static_cast<chess::PieceType>(chess::kKnight + choice % 4)};
  } else if (choice >= choices.NumDestinations()) {
    const auto side = static_cast<chess::CastlingSide>(
        chess::LowestSquare(chess::NthBit(choices.castlings, choice - choices.NumDestinations())));
    move = {from, chess::CastlingRookSquare(position.side_to_move(), side),
            chess::MoveKind::kCastling};
  } else {
    move = {from, destination(choice)};
    if (chess::Bit(move.to) == position.en_passant()) move.kind = chess::MoveKind::kEnPassant;
  }
  RequirePlayable(position, move, byte);
  return move;
}

uint64_t ChunkDecoder::LoadTail(size_t byte) const {
  std::array<uint8_t, 8> padded{};
  std::ranges::copy(chunk_.payload.subspan(byte), padded.begin());
  return LoadBigEndian64(padded.data());
}

void ChunkDecoder::RequirePlayable(const chess::Position& position, chess::Move move,
                                   size_t byte) const {
  if (chess::IsPlayable(position, move)) return;
  FailAt(byte, "a move that can be played", chess::ToUci(move) + " in " + chess::ToFen(position));
}

void ChunkDecoder::FailIndex(size_t byte, std::string_view what, unsigned index,
                             unsigned count) const {
  FailAt(byte, "a " + std::string(what) + " index below " + std::to_string(count),
         std::to_string(index));
}

void ChunkDecoder::FailAt(size_t byte, std::string_view expected, std::string_view found) const {
  FailAtOffset(chunk_.file, chunk_.offset + byte, expected, found);
}

}  // namespace hone::binpack
