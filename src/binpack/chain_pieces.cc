#include "binpack/chain_pieces.h"

#include <exception>
#include <utility>
#include <vector>

#include "base/threads.h"
#include "binpack/turns.h"

namespace hone::binpack {

void WritePieces(FunctionRef<void(ChainPiece&, std::unique_lock<std::mutex>&)> fill,
                 const PieceSink& sink) {
  Turns turns;
  std::mutex mutex;
  uint64_t pieces = 0;
  // Allocated here, or each thread that ever took part would keep a freed piece in its own heap.
  std::vector<ChainPiece> held(sink.threads);
  ParallelFor(sink.threads, [&](int64_t worker) {
    for (ChainPiece piece = std::move(held[worker]);; piece.Clear()) {
      std::unique_lock lock(mutex);
      if (turns.error()) return;
      const uint64_t number = pieces++;
      try {
        fill(piece, lock);
        if (piece.bytes().empty()) return;
        if (lock.owns_lock()) lock.unlock();
        turns.Take(number, 0, [&] { sink.write(piece.bytes()); });
      } catch (...) {
        return turns.Fail(number);
      }
    }
  });
  if (turns.error()) std::rethrow_exception(turns.error());
}

}  // namespace hone::binpack
