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
    Device* device;
    void* data;
    size_t bytes;
    bool holds_floats;
  };

  template <class T>
  void Add(std::string name, Device& device, T* data, size_t size) {
    if (size == 0) return;
    arrays.push_back({std::move(name), &device, data, size * sizeof(T), std::is_same_v<T, float>});
  }
  template <class T>
  void Add(std::string name, Device& device, const Buffer<T>& buffer) {
    Add(std::move(name), device, buffer.data(), buffer.size());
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
