#pragma once

// Checked access to the CUDA runtime.

#include <cuda_runtime.h>

#include <memory>
#include <source_location>
#include <string>
#include <type_traits>

#include "base/exception.h"
#include "compute/device.h"

namespace hone::cuda {

inline void Check(cudaError_t status,
                  std::source_location where = std::source_location::current()) {
  if (status != cudaSuccess) throw Error(std::string("CUDA: ") + cudaGetErrorString(status), where);
}

// Owns a stream, an event, a graph or the like.
template <auto kDestroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    kDestroy(handle);
  }
};
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;

inline Stream NewStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

inline Event NewEvent(unsigned flags = 0) {
  cudaEvent_t event = nullptr;
  Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | flags));
  return Event(event);
}

// The stream on which all of a GPU's work is queued.
cudaStream_t StreamOf(Device& device);
int MultiprocessorsOf(Device& device);

// Each block has a `Shared`, if that is not void, which may exceed the 48 KiB of __shared__ arrays.
template <class Shared = void, class... Parameters>
void Launch(Device& device, void (*kernel)(Parameters...), int64_t blocks, int threads,
            std::type_identity_t<Parameters>... arguments) {
  if (blocks == 0) return;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(threads);
  config.stream = StreamOf(device);
  if constexpr (!std::is_void_v<Shared>) {
    config.dynamicSmemBytes = sizeof(Shared);
    Check(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)));
  }
  Check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

}  // namespace hone::cuda
