#include "binpack/legal_chain.h"

#include "chess/notation.h"

namespace hone::binpack {

void RequireLegalMoves(const ChunkView& chain) {
  ForEachEntry(chain, [&](const Entry& entry) {
    if (entry.position.OpponentInCheck()) {
      FailAtOffset(chain.file, chain.offset, "legal positions in this chain",
                   "the side that is not to move in check");
    }
    if (entry.move == chess::Move() || chess::IsLegal(entry.position, entry.move)) return;
    FailAtOffset(
        chain.file, chain.offset, "legal moves in this chain",
        chess::ToUci(entry.move) + " in " + chess::ToFen(entry.position, entry.ply / 2 + 1));
  });
}

}  // namespace hone::binpack
