#pragma once

#include "kaldi/lattice.h"

namespace hone::kaldi {

// A newline, a line for each arc and each final state, and a blank line.
Lattice ReadTextLattice(KaldiReader& reader);
void WriteTextLattice(KaldiWriter& writer, const Lattice& lattice);

}  // namespace hone::kaldi
