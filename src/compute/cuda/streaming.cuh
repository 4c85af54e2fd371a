#pragma once

// What keeps a GPU busy without the host: overlapped uploads, and steps replayed as graphs.

#include "compute/cuda/runtime.cuh"

namespace hone::cuda {

std::unique_ptr<ByteFeed> NewPinnedFeed(Device& device, size_t capacity);
std::unique_ptr<Replayer> NewGraphReplayer(Device& device, bool use_graphs);

}  // namespace hone::cuda
