#pragma once

// TensorFlow's tf.train.Example: a protocol buffer of named lists.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

class ExampleWriter {
 public:
  void Add(std::string_view name, std::span<const float> values);
  void Add(std::string_view name, std::span<const int64_t> values);
  void Add(std::string_view name, std::span<const std::string> values);

  std::string bytes() const;

 private:
  std::string features_;
};

// These append the list of that name, if it has that type. They fail, without naming a place,
// unless `example` is a protocol buffer.
void ReadFeature(std::string_view example, std::string_view name, std::vector<float>& values);
void ReadFeature(std::string_view example, std::string_view name, std::vector<int64_t>& values);
void ReadFeature(std::string_view example, std::string_view name, std::vector<std::string>& values);

}  // namespace hone
