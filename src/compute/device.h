#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/function_ref.h"
#include "compute/matrix.h"

namespace hone {

// Carries a block of data from the host to one fixed device address, again and again, without
// making either side wait for the other.
class ByteFeed {
 public:
  virtual ~ByteFeed() = default;
  // Host memory to fill. Waits only when the device is several sends behind.
  virtual void* Acquire() = 0;
  // Work queued after this sees the first `bytes` of what was filled in.
  virtual void Send(size_t bytes) = 0;
  virtual const void* device_data() const = 0;
};

// Runs work that is the same whenever `shape` is; a GPU captures it as a graph and replays that.
// So the work may only queue operations, and must read what changes from device memory.
class Replayer {
 public:
  virtual ~Replayer() = default;
  virtual void Run(uint64_t shape, FunctionRef<void()> work) = 0;
};

enum class Write { kAssign, kAdd };

// A CPU or a GPU. Operations happen in the order of the calls, but a GPU only queues them.
class Device {
 public:
  virtual ~Device() = default;

  virtual bool is_gpu() const = 0;
  virtual std::string Describe() const = 0;
  // The type of large operands of products.
  virtual ElementType operand_type() const = 0;

  // Zeroed, and aligned for any vector. Use Buffer rather than these.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* memory, size_t bytes) noexcept = 0;

  // These two return when the data has arrived.
  virtual void Upload(void* to_device, const void* from_host, size_t bytes) = 0;
  virtual void Download(void* to_host, const void* from_device, size_t bytes) = 0;
  virtual void Copy(void* to, const void* from, size_t bytes) = 0;
  virtual void Zero(void* memory, size_t bytes) = 0;
  virtual void Synchronize() = 0;

  // product = left * right, summed in fp32. The factors have one element type.
  virtual void Multiply(const Factor& left, const Factor& right, const Matrix& product,
                        Write write) = 0;

  // In mixed precision a GPU rounds fp32 factors to TF32, unless this forbids it. Returns the
  // setting that held before.
  virtual bool SetExactProducts(bool /*exact*/) { return true; }

  virtual std::unique_ptr<ByteFeed> NewFeed(size_t capacity) = 0;
  virtual std::unique_ptr<Replayer> NewReplayer() = 0;
};

// While it lives, products of fp32 factors keep all their bits.
class ExactProducts {
 public:
  explicit ExactProducts(Device& device)
      : device_(device), before_(device.SetExactProducts(true)) {}
  ~ExactProducts() { device_.SetExactProducts(before_); }
  ExactProducts(const ExactProducts&) = delete;
  ExactProducts& operator=(const ExactProducts&) = delete;

 private:
  Device& device_;
  bool before_;
};

}  // namespace hone
