#pragma once

#include <span>
#include <utility>
#include <vector>

#include "compute/device.h"

namespace hone {

// An array in device memory, zero at first.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Device& device, size_t size)
      : device_(&device), size_(size), data_(static_cast<T*>(device.Allocate(bytes()))) {}
  Buffer(Device& device, std::span<const T> values) : Buffer(device, values.size()) {
    Upload(values);
  }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(size_, other.size_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) device_->Free(data_, bytes());
  }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }

  void Zero() const { device_->Zero(data_, bytes()); }
  void Upload(std::span<const T> values) const {
    device_->Upload(data_, values.data(), values.size_bytes());
  }
  std::vector<T> Download() const {
    std::vector<T> values(size_);
    device_->Download(values.data(), data_, bytes());
    return values;
  }

 private:
  Device* device_ = nullptr;
  size_t size_ = 0;
  T* data_ = nullptr;
};

// A contiguous matrix that owns its memory.
class MatrixBuffer : public Matrix {
 public:
  MatrixBuffer() = default;
  MatrixBuffer(Device& device, int64_t row_count, int col_count,
               ElementType element = ElementType::kFloat)
      : Matrix{nullptr, row_count, col_count, col_count, element},
        memory_(device, row_count * col_count * SizeOf(element)) {
    data = memory_.data();
  }

  void Zero() const { memory_.Zero(); }

 private:
  Buffer<std::byte> memory_;
};

// A typed ByteFeed.
template <class T>
class Feed {
 public:
  Feed(Device& device, size_t capacity)
      : capacity_(capacity), bytes_(device.NewFeed(capacity * sizeof(T))) {}

  std::span<T> Acquire() { return {static_cast<T*>(bytes_->Acquire()), capacity_}; }
  void Send(size_t count) { bytes_->Send(count * sizeof(T)); }
  void SendOne(const T& value) {
    Acquire().front() = value;
    Send(1);
  }
  const T* device_data() const { return static_cast<const T*>(bytes_->device_data()); }

 private:
  size_t capacity_;
  std::unique_ptr<ByteFeed> bytes_;
};

}  // namespace hone
