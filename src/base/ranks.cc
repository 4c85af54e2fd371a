#include "base/ranks.h"

#include <algorithm>

namespace hone {

Ranks& Ranks::Alone() {
  static Ranks alone;
  return alone;
}

Share Ranks::ShareOf(int64_t items, int rank) const {
  const int64_t least = items / size_;
  const int64_t larger = items % size_;
  return {rank * least + std::min<int64_t>(rank, larger), least + (rank < larger ? 1 : 0)};
}

void Ranks::Deal(std::span<const std::span<const std::byte>> outgoing,
                 std::span<const std::span<std::byte>> incoming) {
  std::ranges::copy(outgoing.front(), incoming.front().begin());
}

}  // namespace hone
