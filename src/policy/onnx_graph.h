#pragma once

// Writes an ONNX model, as much of the format as an inference graph needs.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hone {
class Output;
}

namespace hone::policy {

// A value is known by its name. All but indexes and shapes are fp32.
class OnnxGraph {
 public:
  using Integers = std::vector<int64_t>;
  struct Attribute {
    std::string name;
    std::variant<int64_t, float, Integers> value;
  };

  // The shapes of these two leave out the first dimension, which is the batch and of any size.
  std::string Input(const std::string& name, const Integers& shape, std::string_view description);
  void Output(const std::string& name, const std::string& value, const Integers& shape,
              std::string_view description);

  std::string Floats(const std::string& name, const Integers& shape, std::span<const float> values);
  // Makes no copy, so `values` must stay as they are until Write.
  std::string BorrowedFloats(const std::string& name, const Integers& shape,
                             std::span<const float> values);
  std::string Indexes(const Integers& values);
  // Returns its one output.
  std::string Node(const std::string& type, const std::vector<std::string>& inputs,
                   const std::vector<Attribute>& attributes = {});
  // Again without the batch.
  std::string Reshape(const std::string& value, Integers shape);

  void Write(hone::Output& output) const;

 private:
  struct Part {
    std::string own;
    std::span<const std::byte> borrowed;
  };

  std::string NewName(const std::string& type);
  void AddNode(const std::string& type, const std::vector<std::string>& inputs,
               const std::string& output, const std::vector<Attribute>& attributes);

  // The fields of a GraphProto so far: those parts, and then these bytes.
  std::vector<Part> parts_;
  std::string graph_;
  int names_ = 0;
};

}  // namespace hone::policy
