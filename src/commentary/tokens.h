#pragma once

#include <cstdint>

namespace hone::commentary {

// The ids that every vocabulary reserves.
inline constexpr int32_t kPadToken = 0;
inline constexpr int32_t kStartToken = 1;
inline constexpr int32_t kEndToken = 2;
inline constexpr int32_t kUnknownToken = 3;

}  // namespace hone::commentary
