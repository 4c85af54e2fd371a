#include "binpack/interleaving.h"

#include <boost/random/binomial_distribution.hpp>
#include <numeric>
#include <utility>

namespace hone::binpack {
namespace {

struct Engine {
  using result_type = uint64_t;
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }
  uint64_t operator()() { return source.Next(); }

  Random& source;
};

// Unlike the standard library's, Boost's method is the same with every compiler.
uint64_t Binomial(uint64_t trials, double chance, Random& random) {
  Engine engine = {random};
  return boost::random::binomial_distribution(static_cast<int64_t>(trials), chance)(engine);
}

}  // namespace

Interleaving::Interleaving(std::vector<uint64_t> lengths, size_t round_size, Random random)
    : left_(std::move(lengths)),
      all_left_(std::reduce(left_.begin(), left_.end())),
      round_size_(round_size),
      random_(random) {
  round_.reserve(2 * round_size);
}

std::span<const uint32_t> Interleaving::NextRound() {
  Random random = random_;
  for (round_.clear(); round_.empty() && all_left_ > 0; all_left_ -= round_.size()) {
    const double chance = static_cast<double>(round_size_) / static_cast<double>(all_left_);
    for (uint32_t sequence = 0; sequence < left_.size(); ++sequence) {
      uint64_t& left = left_[sequence];
      const uint64_t taken = chance < 1 ? Binomial(left, chance, random) : left;
      round_.insert(round_.end(), taken, sequence);
      left -= taken;
    }
  }
  random.Shuffle(std::span(round_));
  random_ = random;
  return round_;
}

}  // namespace hone::binpack
