#pragma once

#include <cstdint>

#include "base/ranks.h"
#include "cluster/bfloat16.h"

namespace hone {

// Numbers in device memory.
struct DeviceArray {
  enum class Type { kDouble, kFloat, kBfloat16 };

  DeviceArray(double* values, int64_t count) : data(values), size(count), type(Type::kDouble) {}
  DeviceArray(float* values, int64_t count) : data(values), size(count), type(Type::kFloat) {}
  DeviceArray(Bfloat16* values, int64_t count) : data(values), size(count), type(Type::kBfloat16) {}

  int64_t element_bytes() const { return type == Type::kDouble ? 8 : type == Type::kFloat ? 4 : 2; }
  void* At(int64_t index) const { return static_cast<char*>(data) + index * element_bytes(); }

  void* data;
  int64_t size;
  Type type;
};

// Collective operations between the devices of all ranks, in place. A GPU runs them, in the order
// of the calls, beside its other work: each starts when all that was queued before it is done, and
// the device's later work waits for them only from Join on.
//
// Only Mark may be replayed. Ranks have batches of different shapes, so they would not agree on
// when to capture a graph, as NCCL demands.
class Exchange {
 public:
  // Parts of an array that ranks own begin at multiples of this.
  static constexpr int64_t kGrain = 256;

  explicit Exchange(const Ranks& ranks) : ranks_(ranks) {}
  virtual ~Exchange() = default;

  const Ranks& ranks() const { return ranks_; }
  // Equal parts, except that the last rank also owns what is left over.
  Share OwnedBy(int rank, int64_t size) const {
    const int64_t part = size / kGrain / ranks_.size() * kGrain;
    return {rank * part, rank + 1 == ranks_.size() ? size - rank * part : part};
  }

  // Whether collectives run while the device computes, so that marks are worth setting.
  virtual bool overlaps() const { return false; }
  // Gives the present end of the device's queue a small number, which may be used again.
  virtual void Mark(int /*mark*/) {}
  // A Sum that waits only for the work before that mark.
  virtual void SumAfter(int /*mark*/, const DeviceArray& array) { Sum(array); }

  virtual void Sum(const DeviceArray& array) = 0;
  // Each rank gets the sum of the part that it owns, and rubbish elsewhere.
  virtual void SumToOwners(const DeviceArray& array) = 0;
  // Everybody gets each part from its owner.
  virtual void CopyFromOwners(const DeviceArray& array) = 0;
  virtual void Join() {}

 private:
  const Ranks& ranks_;
};

}  // namespace hone
