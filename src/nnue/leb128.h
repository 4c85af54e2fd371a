#pragma once

// Stockfish's compressed block: a signature, a 32-bit length, and each number in signed LEB128.

#include <cstdint>
#include <string>
#include <string_view>

#include "io/file.h"
#include "nnue/quantise.h"

namespace hone::nnue {

// Appends the block for `array` of the uncompressed `net`, with every number in its shortest form.
void AppendCompressed(const FileArray& array, std::string_view net, std::string& file);

// Appends the numbers of the block at `offset` to `net`, and returns where the block ends.
uint64_t ReadCompressed(const FileArray& array, const File& file, uint64_t offset,
                        std::string& net);

// Fails, saying that `what` was expected, if the file ends before `end`.
void RequireBytes(const File& file, uint64_t end, std::string_view what);

}  // namespace hone::nnue
