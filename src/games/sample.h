#pragma once

// A position as a policy network sees it. This header is light enough for device code.

#include <cstdint>
#include <vector>

namespace hone::games {

inline constexpr int kSquares = 64;
inline constexpr int kInputPlanes = 109;
inline constexpr int kPolicyPlanes = 73;
// The logit of a move is 64 * its plane + its first square.
inline constexpr int kPolicySize = kPolicyPlanes * kSquares;

// Bitboards, but for the last: that is the halfmove clock, and every square gets clock / 99.
struct Planes {
  uint64_t words[kInputPlanes];
};

struct MoveShare {
  int32_t move;
  float share;
};

// For the side to move.
struct Targets {
  float result;
  float search_value;
  // 1, or 0 where the data has no search value.
  float search_weight;
  // Its part of SampleBatch::policy.
  int32_t policy_begin;
  int32_t policy_end;
};

struct SampleBatch {
  std::vector<Planes> planes;
  std::vector<Targets> targets;
  // A position names no move twice, and its shares sum to 1.
  std::vector<MoveShare> policy;
};

}  // namespace hone::games
