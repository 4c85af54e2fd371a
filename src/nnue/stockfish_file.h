#pragma once

// The .nnue file of Stockfish 15.1.

#include <string>

#include "io/file.h"
#include "nnue/quantise.h"

namespace hone::nnue {

// For any Stockfish-style shape, whether or not the engine loads it.
FileLayout StockfishLayout(const Architecture& net, const std::string& description);

// Fails unless Stockfish 15.1 has this shape.
void CheckStockfishLoads(const Architecture& net, const std::string& file_name);

// Whether it begins like the net of some release.
bool IsStockfishFile(const File& file);

EngineNet ReadStockfishFile(const File& file);

}  // namespace hone::nnue
