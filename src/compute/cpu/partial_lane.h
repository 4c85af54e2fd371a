#pragma once

// The first `count` elements of a lane, for the end of a row. Memory after them is not touched.

#include "compute/cpu/simd.h"

namespace hone::cpu {

inline __m256i FirstOfEight(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
inline void MaskedLoad(const float* from, int count, __m256& to) {
  to = _mm256_maskload_ps(from, FirstOfEight(count));
}
inline void MaskedStore(const __m256& from, int count, float* to) {
  _mm256_maskstore_ps(to, FirstOfEight(count), from);
}
[[gnu::target("avx512f")]] inline void MaskedLoad(const float* from, int count, __m512& to) {
  to = _mm512_maskz_loadu_ps((1U << count) - 1, from);
}
[[gnu::target("avx512f")]] inline void MaskedStore(const __m512& from, int count, float* to) {
  _mm512_mask_storeu_ps(to, (1U << count) - 1, from);
}

// The other elements are zero.
template <class Lane>
HONE_INLINE Lane LoadFirst(const float* from, int count) {
  Lane lane;
  MaskedLoad(from, count, lane.raw.raw);
  return lane;
}

template <class Lane>
HONE_INLINE void StoreFirst(const Lane& lane, int count, float* to) {
  MaskedStore(lane.raw.raw, count, to);
}

}  // namespace hone::cpu
