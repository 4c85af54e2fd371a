// Decodes a chain and checks what the decoder leaves out: that no move leaves the king in check.
#pragma once

#include "binpack/decoder.h"
#include "chess/moves.h"

namespace hone::binpack {

// Replays the chain again, slowly, to name its first illegal position or move. "No move" passes.
void RequireLegalMoves(const ChunkView& chain);

// Like ChunkDecoder::DecodeChain, but then fails if a position or a move was illegal.
template <typename Visitor>
Chain DecodeLegalChain(const ChunkView& chunk, ChunkDecoder& decoder, const Entry& stem,
                       Visitor&& visit) {
  const uint64_t offset = chunk.offset + decoder.next_chain();
  // An illegal move shows in the next position, unless it is castling or ends the chain.
  bool suspect = false;
  const auto check_in_full = [&](chess::Position position, chess::Move move) {
    suspect |= !chess::IsLegal(position, move);
  };
  const Chain chain = decoder.DecodeChain(stem, [&](const Entry& entry) {
    visit(entry);
    suspect |= entry.position.OpponentInCheck();
    if (entry.move.kind != chess::MoveKind::kOrdinary) [[unlikely]]
      check_in_full(entry.position, entry.move);
  });
  suspect |=
      chain.last.move != chess::Move() && !chess::IsLegal(chain.last.position, chain.last.move);
  if (suspect) RequireLegalMoves({chain.bytes, chunk.file, offset});
  return chain;
}

}  // namespace hone::binpack
