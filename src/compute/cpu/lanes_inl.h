// Compiled once for each instruction set, by way of simd.h; hence the toggling include guard.
#if defined(HONE_COMPUTE_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_COMPUTE_CPU_LANES_INL_H
#undef HONE_COMPUTE_CPU_LANES_INL_H
#else
#define HONE_COMPUTE_CPU_LANES_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "compute/lane.h"

HWY_BEFORE_NAMESPACE();
namespace hone::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

// The Lane of compute/lane.h. Its callers are compiled for the baseline instruction set and then
// inlined into Run. The copy constructors keep these types out of registers across calls, so the
// two agree on the calling convention even where a compiler does not inline.
template <class Tag>
struct Lanes {
  using Raw = hn::Vec<Tag>;
  static constexpr int kSize = hn::MaxLanes(Tag());
  static constexpr bool kHasHalf = false;
  // The same, narrower, for the end of a row.
  template <int kLanes>
  using Capped = Lanes<hn::CappedTag<float, kLanes>>;
  using Single = Capped<1>;

  struct Mask {
    HWY_ATTR explicit Mask(hn::Mask<Tag> bits) : raw(bits) {}
    HWY_ATTR Mask(const Mask& other) : raw(other.raw) {}
    HWY_ATTR Mask operator&(const Mask& other) const { return Mask(hn::And(raw, other.raw)); }
    hn::Mask<Tag> raw;
  };

  HWY_ATTR Lanes(float value = 0) : raw(hn::Set(Tag(), value)) {}
  HWY_ATTR Lanes(Raw vector) : raw(vector) {}
  HWY_ATTR Lanes(const Lanes& other) : raw(other.raw) {}
  Lanes& operator=(const Lanes&) = default;

  HWY_ATTR static Lanes Load(const float* from) { return hn::LoadU(Tag(), from); }
  HWY_ATTR static Lanes Iota() { return hn::Iota(Tag(), 0); }
  HWY_ATTR static Lanes Uniform(uint32_t first) {
    const hn::RebindToUnsigned<Tag> words;
    auto bits = hn::Add(hn::Set(words, first), hn::Iota(words, 0));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(words, kFirstScrambler));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<15>(bits)), hn::Set(words, kSecondScrambler));
    const auto top = hn::BitCast(hn::RebindToSigned<Tag>(), hn::ShiftRight<8>(bits));
    return Lanes(hn::ConvertTo(Tag(), top)) * 0x1p-24F;
  }
  HWY_ATTR void Store(float* to) const { hn::StoreU(raw, Tag(), to); }
  // A GPU does this atomically. On a CPU, `to` must belong to the calling thread.
  HWY_ATTR void AddTo(float* to) const { (Load(to) + *this).Store(to); }

  using In = const Lanes&;
  HWY_ATTR friend Lanes operator+(In a, In b) { return hn::Add(a.raw, b.raw); }
  HWY_ATTR friend Lanes operator-(In a, In b) { return hn::Sub(a.raw, b.raw); }
  HWY_ATTR friend Lanes operator*(In a, In b) { return hn::Mul(a.raw, b.raw); }
  HWY_ATTR friend Lanes operator/(In a, In b) { return hn::Div(a.raw, b.raw); }
  HWY_ATTR friend Lanes operator-(In a) { return hn::Neg(a.raw); }
  HWY_ATTR friend Mask operator<(In a, In b) { return Mask(hn::Lt(a.raw, b.raw)); }
  HWY_ATTR friend Mask operator>(In a, In b) { return Mask(hn::Gt(a.raw, b.raw)); }
  HWY_ATTR friend Mask operator==(In a, In b) { return Mask(hn::Eq(a.raw, b.raw)); }
  HWY_ATTR friend Lanes Select(const Mask& mask, In a, In b) {
    return hn::IfThenElse(mask.raw, a.raw, b.raw);
  }
  HWY_ATTR friend Lanes Min(In a, In b) { return hn::Min(a.raw, b.raw); }
  HWY_ATTR friend Lanes Max(In a, In b) { return hn::Max(a.raw, b.raw); }
  HWY_ATTR friend Lanes Abs(In a) { return hn::Abs(a.raw); }
  HWY_ATTR friend Lanes Sign(In a) {
    const Raw unit = hn::OrAnd(hn::Set(Tag(), 1), a.raw, hn::Set(Tag(), -0.0F));
    return hn::IfThenElseZero(hn::Ne(a.raw, hn::Zero(Tag())), unit);
  }
  HWY_ATTR friend Lanes Sqrt(In a) { return hn::Sqrt(a.raw); }
  HWY_ATTR friend Lanes RoughInverseSqrt(In a) { return hn::ApproximateReciprocalSqrt(a.raw); }
  HWY_ATTR friend Lanes Exp(In a) { return hn::Exp(Tag(), a.raw); }
  HWY_ATTR friend Lanes Log(In a) { return hn::Log(Tag(), a.raw); }
  HWY_ATTR friend Lanes Log1p(In a) { return hn::Log1p(Tag(), a.raw); }
  HWY_ATTR friend Lanes Sin(In a) { return hn::Sin(Tag(), a.raw); }
  HWY_ATTR friend Lanes Cos(In a) { return hn::Cos(Tag(), a.raw); }
  HWY_ATTR friend float Largest(In a) { return hn::GetLane(hn::MaxOfLanes(Tag(), a.raw)); }
  HWY_ATTR friend float Sum(In a) { return hn::GetLane(hn::SumOfLanes(Tag(), a.raw)); }

  Raw raw;
};

template <class Body>
[[gnu::flatten, gnu::noinline]] void Run(const Body& body) {
  body.template operator()<Lanes<hn::ScalableTag<float>>>();
}

}  // namespace hone::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
