#pragma once

#include <compare>
#include <cstdint>

#include "base/host_device.h"

namespace hone::kge {

enum Slot : int { kSubject, kRelation, kObject };
inline constexpr Slot kSlots[] = {kSubject, kRelation, kObject};

// What a query holds in the slots that are not given.
inline constexpr int32_t kNoId = -1;

// Entities and relations each count from 0.
struct Triple {
  int32_t subject = kNoId;
  int32_t relation = kNoId;
  int32_t object = kNoId;

  HONE_HOST_DEVICE constexpr int32_t& operator[](int slot) {
    return slot == kSubject ? subject : slot == kRelation ? relation : object;
  }
  HONE_HOST_DEVICE constexpr int32_t operator[](int slot) const {
    return slot == kSubject ? subject : slot == kRelation ? relation : object;
  }
  auto operator<=>(const Triple&) const = default;
};

static_assert(sizeof(Triple) == 3 * sizeof(int32_t));

}  // namespace hone::kge
