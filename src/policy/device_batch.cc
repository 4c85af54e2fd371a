#include "policy/device_batch.h"

#include <algorithm>

#include "base/error.h"

namespace hone::policy {
namespace {

// No position has more than 218 legal moves.
constexpr size_t kMovesPerPosition = 256;

template <class T>
void SendAll(const std::vector<T>& items, Feed<T>& feed, const char* what) {
  const std::span<T> room = feed.Acquire();
  if (items.size() > room.size()) {
    Fail("expected a batch of at most {} {}, found {}", room.size(), what, items.size());
  }
  std::ranges::copy(items, room.begin());
  feed.Send(items.size());
}

}  // namespace

DeviceBatch::DeviceBatch(Device& device, int capacity)
    : planes_(device, capacity),
      targets_(device, capacity),
      policy_(device, capacity * kMovesPerPosition + games::kPolicySize) {}

void DeviceBatch::Send(const games::SampleBatch& batch) {
  SendAll(batch.planes, planes_, "positions");
  SendAll(batch.targets, targets_, "targets");
  SendAll(batch.policy, policy_, "policy entries");
  size_ = batch.planes.size();
}

}  // namespace hone::policy
