#pragma once

#include <string>
#include <vector>

#include "base/options.h"
#include "compute/buffer.h"

namespace hone {

// Points at everything that must survive a restart. Each part of a run lists its own once, and a
// checkpoint is written from the list and read back into it.
struct SavedState {
  struct Array {
    std::string name;
    const char* dtype;  // As safetensors names it.
    Device* device;
    void* data;
    size_t size;
    size_t bytes;
  };

  template <class T>
  void Add(std::string name, Device& device, const Buffer<T>& buffer) {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double> ||
                  std::is_same_v<T, int32_t>);
    const char* dtype = std::is_integral_v<T> ? "I32" : sizeof(T) == 8 ? "F64" : "F32";
    if (buffer.size() == 0) return;
    arrays.push_back(
        {std::move(name), dtype, &device, buffer.data(), buffer.size(), buffer.bytes()});
  }

  // A value on the host, of any type that an option can have.
  template <class T>
  void Add(std::string_view name, T* value) {
    values.Add(name, value, "");
  }

  std::vector<Array> arrays;
  OptionSet values;
};

}  // namespace hone
