#include "commentary/positions.h"

#include <algorithm>

#include "base/hash.h"

namespace hone::commentary {

Subject Positions::Add(const MovePlanes& move) {
  return {Add(move.before), Add(move.after), move.black_to_move != 0};
}

int32_t Positions::Add(const games::Planes& planes) {
  const auto next = static_cast<int32_t>(size());
  const int32_t known = by_hash_.try_emplace(HashBytes(&planes, sizeof planes), next).first->second;
  if (known != next && std::ranges::equal(planes_[known].words, planes.words)) return known;
  planes_.push_back(planes);
  return next;
}

}  // namespace hone::commentary
