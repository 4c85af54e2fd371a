// Binpacks as lists of chunks and chains, for tests of the tools that move those about.
#pragma once

#include <string>
#include <vector>

namespace hone::testing {

// The payload of each chunk.
std::vector<std::string> ReadChunks(const std::string& path);
// The bytes of each chain.
std::vector<std::string> ReadChains(const std::string& path);

std::vector<std::string> Sorted(std::vector<std::string> pieces);

// Writes `count` chains of one entry, which differ in their score and ply.
void WriteNumberedChains(const std::string& path, int count);
// The place of such a chain in the file that it was written to.
int ChainNumber(const std::string& chain);

}  // namespace hone::testing
