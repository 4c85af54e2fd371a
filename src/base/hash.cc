#include "base/hash.h"

#include <xxhash.h>

namespace hone {

uint64_t HashBytes(const void* data, size_t size, uint64_t previous) {
  return XXH3_64bits_withSeed(data, size, previous);
}

}  // namespace hone
