#pragma once

#include <cstddef>
#include <cstdint>

namespace hone {

// XXH3, which is the same on every machine and in every release. Pass one hash as the `previous`
// of the next to cover several pieces.
uint64_t HashBytes(const void* data, size_t size, uint64_t previous = 0);

}  // namespace hone
