#pragma once

// The .nnue file of the releases in release.h.

#include <string>

#include "io/file.h"
#include "nnue/quantise.h"

namespace hone::nnue {

// For any Stockfish-style shape, whether or not the engine loads it.
FileLayout StockfishLayout(const Architecture& net, const std::string& description);

// Fails unless the engine of its style has this shape.
void CheckStockfishLoads(const Architecture& net, const std::string& file_name);

// Whether it begins like the net of some release.
bool IsStockfishFile(const File& file);

EngineNet ReadStockfishFile(const File& file);
// Its second half: fills in the bytes of a net whose layout is known.
EngineNet ReadStockfishBody(EngineNet net, const File& file);

// The bytes of the file, for a net of which some arrays are compressed.
std::string Compress(const EngineNet& net);

}  // namespace hone::nnue
