#pragma once

// Where examples wait on their way to a minibatch.

#include <map>
#include <string>
#include <vector>

#include "base/random.h"
#include "kaldi/example.h"
#include "kaldi/minibatch_sizes.h"

namespace hone::kaldi {

// Gives back a random one of the examples that it holds.
class ShuffleBuffer {
 public:
  // A capacity of 0 has no limit.
  ShuffleBuffer(size_t capacity, Random random) : capacity_(capacity), random_(random) {}

  bool empty() const { return examples_.empty(); }
  bool full() const { return !empty() && examples_.size() == capacity_; }
  void Add(Example example) { examples_.push_back(std::move(example)); }
  Example Take();

 private:
  size_t capacity_;
  Random random_;
  std::vector<Example> examples_;
};

// Removes the first `count` examples, and returns them.
Minibatch TakeFirst(Minibatch& queue, int64_t count);

// Gathers examples that can be merged: those with the same names, indexes, widths and weight.
class ShapeQueues {
 public:
  ShapeQueues(MinibatchSizes sizes, bool keep_remainder)
      : sizes_(std::move(sizes)), keep_remainder_(keep_remainder) {}

  // The examples that wait stay.
  void SetSizes(MinibatchSizes sizes) { sizes_ = std::move(sizes); }
  // Returns a minibatch of the largest size if its queue now holds one, and otherwise nothing.
  Minibatch Add(Example example);
  // After the last example: of each shape the largest sizes that fit, and then any remainder.
  // Empty when no more is left.
  Minibatch TakeRest();

 private:
  MinibatchSizes sizes_;
  bool keep_remainder_;
  std::map<std::string, Minibatch> queues_;
  std::string shape_;
};

}  // namespace hone::kaldi
