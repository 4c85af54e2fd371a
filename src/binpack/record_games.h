// GameReader's work for the binary formats other than binpack.
// Games are as in a binpack. A chain is what viriformat calls a game, a run of .bin records that
// follow from each other, or one record of bulletformat.
#pragma once

#include <cstdint>

#include "binpack/game_reader.h"

namespace hone::binpack {

void ReadRecordGames(const ChunkView& records, const Filter& filter, Random draws,
                     uint64_t end_offset, VerdictCounts& verdicts,
                     FunctionRef<void(const FilteredGame&)> visit);

}  // namespace hone::binpack
