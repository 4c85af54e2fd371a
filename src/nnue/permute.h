#pragma once

// Stockfish skips a block of four inputs of its first dense layer when all four are zero. Putting
// neurons that are often zero together side by side makes it faster, and changes no score.

#include <span>

#include "nnue/quantise.h"

namespace hone::nnue {

// Of the blocks, over both sides of the positions.
struct ZeroShares {
  double before;
  double after;
};

// For a Stockfish style, and at least one position.
ZeroShares PermuteNeurons(EngineNet& net, std::span<const binpack::TrainingPosition> positions);

}  // namespace hone::nnue
