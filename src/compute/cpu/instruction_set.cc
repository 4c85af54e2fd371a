#include "compute/cpu/instruction_set.h"

#include <hwy/targets.h>
#include <pmmintrin.h>

namespace hone::cpu {
namespace {

bool avx512_allowed = true;

}  // namespace

// Highway's own test lies in its shared library, which spends 4 ms timing the clock as it loads.
bool UsingAvx512() {
  static const bool supported =
      (HWY_TARGETS & HWY_AVX3) != 0 && __builtin_cpu_supports("x86-64-v4");
  return supported && avx512_allowed;
}

void AllowAvx512(bool allow) { avx512_allowed = allow; }

std::string_view InstructionSetName() {
  return UsingAvx512() ? "AVX-512" : hwy::TargetName(HWY_STATIC_TARGET);
}

FlushDenormals::FlushDenormals() : saved_(_mm_getcsr()) {
  _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}
FlushDenormals::~FlushDenormals() { _mm_setcsr(saved_); }

}  // namespace hone::cpu
