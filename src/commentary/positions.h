#pragma once

#include <deque>
#include <unordered_map>

#include "commentary/comment.h"
#include "commentary/move_planes.h"

namespace hone::commentary {

// Numbers the tower's inputs. Equal ones, such as those after a move and before the next, share a
// number.
class Positions {
 public:
  Subject Add(const MovePlanes& move);

  int64_t size() const { return std::ssize(planes_); }
  const games::Planes& operator[](int32_t number) const { return planes_[number]; }

 private:
  int32_t Add(const games::Planes& planes);

  std::deque<games::Planes> planes_;
  std::unordered_map<uint64_t, int32_t> by_hash_;
};

}  // namespace hone::commentary
