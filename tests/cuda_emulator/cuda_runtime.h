#pragma once

// Stands in for the CUDA headers, so that g++ can compile the .cu files and the tests can run them
// without a GPU. It checks indexing, alignment, 16-bit rounding, the arguments of products and what
// a graph freezes. It cannot show races or speed.
//
// The threads of a block run one after another, the last first, each up to its next barrier. That
// is enough for kernels whose threads meet only there, or in a reduction that thread 0 reads.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/shared_library.h"

// The stand-ins for NVIDIA's libraries are linked.
#undef HONE_IMPORT_AS
#define HONE_IMPORT_AS(open, function, Signature) static_assert(std::is_function_v<decltype(open)>)

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __grid_constant__
#define __launch_bounds__(...)

struct dim3 {
  dim3(unsigned size = 1) : x(size) {}
  unsigned x;
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

template <class T>
void atomicAdd(T* to, T value) {
  *to += value;
}

void __syncthreads();
void __syncwarp();

enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorDevicesUnavailable,
  cudaErrorInvalidValue,
  cudaErrorStreamCaptureUnsupported,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum {
  cudaStreamNonBlocking = 1,
  cudaEventBlockingSync = 1,
  cudaEventDisableTiming = 2,
  cudaStreamCaptureModeThreadLocal = 1,
  cudaEventRecordDefault = 0,
  cudaEventRecordExternal = 1,
};
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };

struct CUgraph {
  std::vector<std::function<void()>> work;
};
struct CUstream {
  CUgraph* capture = nullptr;
  std::vector<std::function<void()>> deferred;
  // Times count the records of events.
  int64_t latest_awaited = 0;
  int64_t deferred_done = 0;
  // It has joined another stream's capture, and that has yet to wait for it.
  bool forked = false;
};
struct CUevent {
  CUstream* stream = nullptr;
  int64_t time = 0;
  bool captured = false;
};
using cudaGraph_t = CUgraph*;
using cudaGraphExec_t = CUgraph*;
using cudaStream_t = CUstream*;
using cudaEvent_t = CUevent*;

struct cudaDeviceProp {
  const char* name;
  int major;
  int multiProcessorCount;
  struct {
    char bytes[16];
  } uuid;
};
struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaSetDevice(int device);

// The host can touch device memory only while emulated work runs; otherwise that crashes.
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMallocHost(void** memory, size_t bytes);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest);
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, uint64_t flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

namespace cuda_emulator {

// Which of the two GPUs is in use.
inline int gpu = 0;

bool IsDeviceMemory(const void* address);

// Runs the work now, or records it if the stream is being captured.
cudaError_t Queue(cudaStream_t stream, const std::function<void()>& work);
// For work beside the main stream. It runs only when something waits for it, which exposes a
// missing join. A missing or stale event is refused: since its earlier work ended, the stream must
// have waited for a new one.
cudaError_t Defer(cudaStream_t stream, const std::function<void()>& work);
cudaError_t QueueGrid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);
// Every block finds it full of NaNs. It aborts if the launch asked for fewer bytes.
void* DynamicShared(size_t bytes);
// Runs `thread` for each threadIdx of the present block.
void RunBlock(const std::function<void()>& thread);

// A reduction's running total, which is whole when the group's thread 0 has added to it.
template <class T, int kThreads>
struct Reduction {
  struct TempStorage {
    T total;
  };
  explicit Reduction(TempStorage& memory) : storage(memory) {}
  T Sum(T value) { return Reduce(value, std::plus<T>()); }
  template <class Function>
  T Reduce(T value, Function function) {
    const bool is_first = threadIdx.x % kThreads == kThreads - 1;
    storage.total = is_first ? value : function(storage.total, value);
    return threadIdx.x % kThreads == 0 ? storage.total : NAN;
  }
  TempStorage& storage;
};

}  // namespace cuda_emulator

// The limit is that of compute capability 8.6, the lowest among the GPUs that Hone accepts.
template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* /*kernel*/, cudaFuncAttribute /*attribute*/, int bytes) {
  return bytes <= 99 << 10 ? cudaSuccess : cudaErrorInvalidValue;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "too many bytes of kernel parameters");
  return cuda_emulator::QueueGrid(*config, [=] { kernel(arguments...); });
}

// NOLINTEND(readability-identifier-naming)
