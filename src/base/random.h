#pragma once

// Counter-based random numbers: a draw is a pure function of a key and an index, so it does not
// depend on which thread, rank or device makes it.

#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "base/host_device.h"

namespace hone {

// The finaliser of SplitMix64.
HONE_HOST_DEVICE constexpr uint64_t MixBits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

class Random {
 public:
  // `purpose` keeps the streams of one --seed apart.
  constexpr Random(uint64_t seed, std::string_view purpose) : key_(MixBits(seed + kGamma)) {
    for (const char letter : purpose) key_ = Bits(static_cast<unsigned char>(letter));
  }

  // An independent stream for a file, a block, a step: Random(seed, "x").Fork(file).Fork(chunk).
  HONE_HOST_DEVICE constexpr Random Fork(uint64_t index) const {
    return Random(MixBits(~Bits(index)));
  }

  // Draw number `index` of this stream.
  HONE_HOST_DEVICE constexpr uint64_t Bits(uint64_t index) const {
    return MixBits(key_ + (index + 1) * kGamma);
  }

  HONE_HOST_DEVICE constexpr uint64_t Next() { return Bits(counter_++); }

  // In [0, bound).
  HONE_HOST_DEVICE uint64_t Below(uint64_t bound) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(Next()) * bound) >> 64);
  }

  // In [0, 1).
  HONE_HOST_DEVICE double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }
  HONE_HOST_DEVICE double Uniform(double low, double high) {
    return low + (high - low) * Uniform();
  }

  HONE_HOST_DEVICE double Normal() {
    const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
    return radius * std::cos(2 * M_PI * Uniform());
  }

  // Unlike std::shuffle, gives the same order with every standard library.
  template <class T>
  void Shuffle(std::span<T> items) {
    for (size_t size = items.size(); size > 1; --size) {
      std::swap(items[size - 1], items[Below(size)]);
    }
  }

 private:
  static constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;

  HONE_HOST_DEVICE constexpr explicit Random(uint64_t key) : key_(key) {}

  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace hone
