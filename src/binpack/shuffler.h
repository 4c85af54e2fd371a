// A uniform shuffle of millions of positions that many threads produce. Each position goes to a
// random bucket, and each bucket, which fits in a core's cache, is then shuffled on its own.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/random.h"
#include "binpack/training_position.h"

namespace hone::binpack {

// Uninitialised room for positions. Its pages take memory only once they are written.
class PositionBuffer {
 public:
  // Discards the content if it has to grow.
  void Reserve(size_t capacity);
  TrainingPosition* data() const { return data_.get(); }

 private:
  std::unique_ptr<TrainingPosition, decltype(&std::free)> data_{nullptr, &std::free};
  size_t capacity_ = 0;
};

class Shuffler {
 public:
  // Forgets all positions, and makes ready for this many independent producers.
  void Reset(size_t producers);

  // Different producers may add at the same time.
  void Add(size_t producer, const TrainingPosition& position) {
    Pile& pile = piles_[producer];
    if (pile.size % kPagePositions == 0) pile.pages.push_back(TakePage());
    pile.pages.back()[pile.size++ % kPagePositions] = position;
  }

  // Puts one of `slices` consecutive slices of the shuffled positions in `buffer`. The order
  // depends on `random` and on what each producer added: not on when, nor on the number of slices.
  std::span<TrainingPosition> Shuffle(Random random, int slice, int slices,
                                      PositionBuffer& buffer) const;

 private:
  static constexpr size_t kPagePositions = 512;
  static constexpr size_t kSlabPages = 1024;

  struct alignas(64) Pile {
    std::vector<TrainingPosition*> pages;
    size_t size = 0;
  };

  TrainingPosition* TakePage();

  std::vector<Pile> piles_;
  // Piles are made of pages from slabs that outlive them, since their sizes are not known ahead,
  // and fresh memory for every block would cost more than decoding it.
  std::mutex mutex_;
  std::vector<PositionBuffer> slabs_;
  size_t pages_taken_ = 0;
};

}  // namespace hone::binpack
