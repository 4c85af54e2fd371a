// GameReader's work for the binary formats other than binpack.
//
//   format        game                              chain
//   viriformat    as in a binpack                   what the format calls a game
//   bin           as in a binpack                   a run of records that follow from each other
//   bulletformat  kBulletGameBytes of the file      a record
#pragma once

#include <cstddef>
#include <cstdint>

#include "binpack/fixed_records.h"
#include "binpack/game_reader.h"

namespace hone::binpack {

// Bulletformat does not say where games end. Neighbours, which often share one, stay together.
inline constexpr size_t kBulletGameBytes = 64 * kBulletBytes;

void ReadRecordGames(const ChunkView& records, const Filter& filter, Random draws,
                     uint64_t end_offset, VerdictCounts& verdicts,
                     FunctionRef<void(const FilteredGame&)> visit);

}  // namespace hone::binpack
