// Stockfish 15.1 as the judge of net files. Tests begin with SKIP_WITHOUT_PROGRAM("stockfish").
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/testing.h"

namespace hone::testing {

// Writes the net that is built into the engine.
void ExportStockfishNet(const TempDir& folder, const std::string& name);

// What the engine prints for each position with this net: pawns from white's side, such as "+0.19".
// It evaluates no position that is in check. Throws if it refuses the net.
std::vector<std::string> StockfishEvaluations(const TempDir& folder, const std::string& net,
                                              const std::vector<std::string>& fens);

// Whether the engine prints what nnue-eval predicts, for every position.
::testing::AssertionResult StockfishAgrees(const TempDir& folder, const std::string& net,
                                           const std::vector<std::string>& fens);

// Positions of random games, none of them in check.
std::vector<std::string> RandomFens(size_t count, uint64_t seed);

}  // namespace hone::testing
