// The stem: the 32 bytes that start a chain with one entry in full.
#pragma once

#include <cstdint>

#include "binpack/entry.h"

namespace hone::binpack {

// Returns null, or what is wrong with the stem. The move is not checked against the board.
const char* DecodeStem(const uint8_t* bytes, Entry& entry);

// Throws if a stem cannot hold the entry.
void EncodeStem(const Entry& entry, uint8_t* bytes);

}  // namespace hone::binpack
