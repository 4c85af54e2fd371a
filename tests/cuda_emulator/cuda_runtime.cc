#include <cuda_runtime.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

namespace {

constexpr size_t kPage = 4096;
constexpr size_t kAlignment = 256;

// Ends at a page that is never mapped, so that running past it crashes.
struct Allocation {
  char* pages;
  size_t usable_bytes;
};
std::map<void*, Allocation> allocations;
int captures = 0;
int forks = 0;
int64_t now = 0;
alignas(kAlignment) std::array<char, size_t{128} << 10> dynamic_shared;
size_t dynamic_shared_bytes = 0;

size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Guarding the first page of each is enough to catch a stray host access, and much quicker.
void Protect(int access) {
  for (const auto& [memory, block] : allocations) mprotect(block.pages, kPage, access);
}

// HONE_EMULATOR_BYTES sets the size of the device's memory.
bool HasRoomFor(size_t bytes) {
  const char* capacity = std::getenv("HONE_EMULATOR_BYTES");
  if (capacity == nullptr) return true;
  for (const auto& [memory, block] : allocations) bytes += block.usable_bytes;
  return bytes <= std::strtoull(capacity, nullptr, 10);
}

cudaError_t UnlessCapturing() {
  return captures > 0 ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

void RunDeferred(cudaStream_t stream, cudaStream_t waiter) {
  if (stream == nullptr || stream->deferred.empty()) return;
  for (const auto& work : std::exchange(stream->deferred, {})) cuda_emulator::Queue(waiter, work);
  stream->deferred_done = now;
}

template <class T>
cudaError_t Create(T** handle, T value = {}) {
  *handle = new T(std::move(value));
  return cudaSuccess;
}

template <class T>
cudaError_t Destroy(T* handle) {
  delete handle;
  return cudaSuccess;
}

}  // namespace

namespace cuda_emulator {

bool IsDeviceMemory(const void* address) {
  return std::ranges::any_of(allocations, [&](const auto& entry) {
    return address >= entry.first && address < entry.second.pages + entry.second.usable_bytes;
  });
}

cudaError_t Queue(cudaStream_t stream, const std::function<void()>& work) {
  if (stream->capture != nullptr) {
    stream->capture->work.push_back(work);
  } else {
    Protect(PROT_READ | PROT_WRITE);
    work();
    Protect(PROT_NONE);
  }
  return cudaSuccess;
}

cudaError_t Defer(cudaStream_t stream, const std::function<void()>& work) {
  if (stream->latest_awaited <= stream->deferred_done) return cudaErrorInvalidValue;
  stream->deferred.push_back(work);
  return stream->forked ? cudaSuccess : UnlessCapturing();
}

cudaError_t QueueGrid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  if (config.gridDim.x == 0 || config.blockDim.x > 1024) return cudaErrorInvalidValue;
  return Queue(config.stream, [=] {
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    dynamic_shared_bytes = config.dynamicSmemBytes;
    for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;) {
      std::memset(dynamic_shared.data(), 0xff, dynamic_shared_bytes);
      RunBlock(thread);
    }
  });
}

void* DynamicShared(size_t bytes) {
  if (bytes > dynamic_shared_bytes) std::abort();
  return dynamic_shared.data();
}

}  // namespace cuda_emulator

using cuda_emulator::IsDeviceMemory;

const char* cudaGetErrorString(cudaError_t error) {
  constexpr std::array kTexts = {"no error", "out of memory",    "no driver",
                                 "busy",     "invalid argument", "not allowed during a capture"};
  return kTexts.at(error);
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaSetDevice(int device) {
  cuda_emulator::gpu = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 2;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {.name = "emulator",
                 .major = 8,
                 .multiProcessorCount = 1,
                 .uuid = {{static_cast<char>(device)}}};
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const size_t usable = RoundUp(bytes, kPage);
  if (!HasRoomFor(usable)) return cudaErrorMemoryAllocation;
  void* pages = mmap(nullptr, usable + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return cudaErrorMemoryAllocation;
  mprotect(static_cast<char*>(pages) + kPage, usable - kPage, PROT_READ | PROT_WRITE);
  *memory = static_cast<char*>(pages) + usable - RoundUp(bytes, kAlignment);
  allocations[*memory] = {static_cast<char*>(pages), usable};
  return UnlessCapturing();
}

cudaError_t cudaFree(void* memory) {
  const Allocation block = allocations.extract(memory).mapped();
  munmap(block.pages, block.usable_bytes + kPage);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  *memory = std::malloc(bytes);
  return UnlessCapturing();
}

cudaError_t cudaFreeHost(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (IsDeviceMemory(to) != (kind != cudaMemcpyDeviceToHost) ||
      IsDeviceMemory(from) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  if (kind != cudaMemcpyDeviceToDevice && captures > 0) return UnlessCapturing();
  return cuda_emulator::Queue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  if (!IsDeviceMemory(memory)) return cudaErrorInvalidValue;
  return cuda_emulator::Queue(stream, [=] { std::memset(memory, value, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return Create(stream);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  return Create(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return Destroy(stream); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  *lowest = 0;
  *highest = -1;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  RunDeferred(stream, stream);
  return UnlessCapturing();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  RunDeferred(event->stream, stream);
  stream->latest_awaited = std::max(stream->latest_awaited, event->time);
  if (!event->captured) return UnlessCapturing();
  if (captures == 0) return cudaErrorInvalidValue;
  if (stream->capture != nullptr) {
    forks -= std::exchange(event->stream->forked, false);
  } else {
    forks += !std::exchange(stream->forked, true);
  }
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return Create(event);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return Destroy(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, ++now, stream->capture != nullptr || stream->forked};
  return event->captured ? cudaSuccess : UnlessCapturing();
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (flags == cudaEventRecordDefault) return cudaEventRecord(event, stream);
  if (stream->capture == nullptr) return cudaErrorInvalidValue;
  return cuda_emulator::Queue(stream, [=] { cudaEventRecord(event, stream); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) { return UnlessCapturing(); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int /*mode*/) {
  ++captures;
  return Create(&stream->capture);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status =
      stream->capture != nullptr ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  --captures;
  *graph = stream->capture;
  stream->capture = nullptr;
  return std::exchange(forks, 0) == 0 ? cudaSuccess : cudaErrorStreamCaptureUnsupported;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 uint64_t /*flags*/) {
  return Create(executable, *graph);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return cuda_emulator::Queue(stream, [=] {
    for (const auto& work : executable->work) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return Destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return Destroy(executable); }
