#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace hone {

class Input;
class Output;

using Shape = std::vector<int64_t>;
using Metadata = std::map<std::string, std::string>;

int64_t ElementCount(const Shape& shape);
// Such as 768x1024.
std::string FormatShape(const Shape& shape);

struct TensorInfo {
  std::string name;
  Shape shape;
  std::string dtype = "F32";

  bool operator==(const TensorInfo&) const = default;
};

struct TensorView : TensorInfo {
  const void* data = nullptr;
};

struct Tensor : TensorInfo {
  std::string bytes;

  static Tensor Zeros(std::string name, Shape shape);
  std::span<float> floats();
  std::span<const float> floats() const;
  TensorView view() const { return {*this, bytes.data()}; }
};

// Adds a hash of the data to the metadata, as `checksum`. The caller commits the output.
void WriteSafetensors(Output& output, Metadata metadata, std::vector<TensorView> tensors);

// Reads one tensor at a time, front to back, so that pipes work.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(Input& input);

  const Metadata& metadata() const { return metadata_; }
  // In the order of the file.
  const std::vector<TensorInfo>& tensors() const { return tensors_; }
  bool AtEnd() const { return next_ == tensors_.size(); }
  // Reading the last one also checks the end of the file, and the checksum if there is one.
  Tensor Next();

 private:
  void ParseHeader(const std::string& header);
  void CheckEnd();

  Input& input_;
  Metadata metadata_;
  std::vector<TensorInfo> tensors_;
  size_t next_ = 0;
  uint64_t checksum_ = 0;
};

}  // namespace hone
