#include <array>
#include <map>

#include "compute/buffer.h"
#include "compute/cuda/streaming.cuh"

namespace hone::cuda {
namespace {

// Data crosses the bus on a stream of its own, into a ring of slots, while earlier steps run.
// Graphs need one fixed address, so the main stream then copies it there, which is far quicker.
class PinnedFeed : public ByteFeed {
 public:
  PinnedFeed(Device& device, size_t capacity) : device_(device), current_(device, capacity) {
    for (Slot& slot : slots_) {
      void* pinned = nullptr;
      Check(cudaMallocHost(&pinned, capacity));
      slot.host.reset(pinned);
      slot.landing = Buffer<std::byte>(device, capacity);
    }
  }

  ~PinnedFeed() override { cudaStreamSynchronize(StreamOf(device_)); }

  void* Acquire() override {
    Check(cudaEventSynchronize(slots_[next_].consumed.get()));
    return slots_[next_].host.get();
  }

  void Send(size_t bytes) override {
    const Slot& slot = slots_[next_];
    next_ = (next_ + 1) % slots_.size();
    Check(cudaMemcpyAsync(slot.landing.data(), slot.host.get(), bytes, cudaMemcpyHostToDevice,
                          uploads_.get()));
    Check(cudaEventRecord(slot.landed.get(), uploads_.get()));
    Check(cudaStreamWaitEvent(StreamOf(device_), slot.landed.get(), 0));
    device_.Copy(current_.data(), slot.landing.data(), bytes);
    Check(cudaEventRecord(slot.consumed.get(), StreamOf(device_)));
  }

  const void* device_data() const override { return current_.data(); }

 private:
  struct Slot {
    Owned<void*, cudaFreeHost> host;
    Buffer<std::byte> landing;
    Event landed = NewEvent();
    // A host that waits sleeps, and leaves its core to the data threads.
    Event consumed = NewEvent(cudaEventBlockingSync);
  };

  Device& device_;
  Stream uploads_ = NewStream();
  Buffer<std::byte> current_;
  std::array<Slot, 8> slots_;
  size_t next_ = 0;
};

class GraphReplayer : public Replayer {
 public:
  GraphReplayer(Device& device, bool use_graphs)
      : stream_(StreamOf(device)), use_graphs_(use_graphs) {}

  // The first run of a shape is eager, since libraries set themselves up on first use.
  void Run(uint64_t shape, FunctionRef<void()> work) override {
    if (!use_graphs_) return work();
    if (graphs_.size() == kMostShapes && !graphs_.contains(shape)) graphs_.clear();
    const auto [entry, is_new] = graphs_.try_emplace(shape);
    if (is_new) return work();
    if (!entry->second) entry->second = Capture(work);
    Check(cudaGraphLaunch(entry->second.get(), stream_));
  }

 private:
  // Shapes go out of use when buffers move, and each graph holds device memory.
  static constexpr size_t kMostShapes = 1024;

  using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
  using Executable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

  Executable Capture(FunctionRef<void()> work) {
    cudaGraph_t graph = nullptr;
    Check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    try {
      work();
    } catch (...) {
      if (cudaStreamEndCapture(stream_, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    Check(cudaStreamEndCapture(stream_, &graph));
    const Graph owner(graph);
    cudaGraphExec_t executable = nullptr;
    Check(cudaGraphInstantiate(&executable, graph, 0));
    return Executable(executable);
  }

  cudaStream_t stream_;
  bool use_graphs_;
  std::map<uint64_t, Executable> graphs_;
};

}  // namespace

std::unique_ptr<ByteFeed> NewPinnedFeed(Device& device, size_t capacity) {
  return std::make_unique<PinnedFeed>(device, capacity);
}

std::unique_ptr<Replayer> NewGraphReplayer(Device& device, bool use_graphs) {
  return std::make_unique<GraphReplayer>(device, use_graphs);
}

}  // namespace hone::cuda
