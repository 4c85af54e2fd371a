#pragma once

#include "compute/buffer.h"
#include "games/sample.h"

namespace hone::policy {

// Up to `capacity` positions at fixed device addresses, as compact as they are on the host.
class DeviceBatch {
 public:
  DeviceBatch(Device& device, int capacity);

  // Queues the upload. Targets and policy may be empty if no loss is asked for, and a network needs
  // one position at least. Not to be replayed; work on batches of one size can be.
  void Send(const games::SampleBatch& batch);

  int size() const { return size_; }
  const games::Planes* planes() const { return planes_.device_data(); }
  const games::Targets* targets() const { return targets_.device_data(); }
  const games::MoveShare* policy() const { return policy_.device_data(); }

 private:
  int size_ = 0;
  Feed<games::Planes> planes_;
  Feed<games::Targets> targets_;
  Feed<games::MoveShare> policy_;
};

}  // namespace hone::policy
