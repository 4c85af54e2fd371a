#pragma once

#include <span>
#include <string>

#include "optim/parameters.h"

namespace hone {

// Device memory as the host can read it: a copy only if the device is a GPU.
class HostView {
 public:
  HostView(Device& device, const void* data, size_t bytes) : data_(data), bytes_(bytes) {
    if (!device.is_gpu()) return;
    copy_.resize(bytes);
    device.Download(copy_.data(), data, bytes);
    data_ = copy_.data();
  }
  HostView(Device& device, const Buffer<float>& buffer)
      : HostView(device, buffer.data(), buffer.bytes()) {}
  HostView(const HostView&) = delete;
  HostView& operator=(const HostView&) = delete;

  const void* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  // One tensor of a flat buffer.
  std::span<const float> operator[](const Segment& segment) const {
    return {static_cast<const float*>(data_) + segment.offset, static_cast<size_t>(segment.size)};
  }

 private:
  std::vector<std::byte> copy_;
  const void* data_;
  size_t bytes_;
};

}  // namespace hone
