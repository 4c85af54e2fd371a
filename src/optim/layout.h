#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

// One named tensor within the flat buffers, and how an optimizer treats it.
struct Segment {
  std::string name;
  std::vector<int64_t> shape;
  // Multiply the run's learning rate, and its weight decay or L2. At rate 0 the optimizer leaves
  // the tensor alone.
  float rate = 1;
  float decay = 1;
  // Weights are kept within +-clamp after each update.
  float clamp = std::numeric_limits<float>::infinity();
  // Kaldi's rule limits the 2-norm of one step's change to this tensor, and to those after it that
  // join it, before it limits the whole change. 0 is no limit.
  float max_change = 0;
  bool joins_previous = false;

  int64_t offset = 0;
  int64_t size = 0;
};

// Where each of a model's tensors lies. A segment is padded with zeros to whole blocks, so that a
// pass over all parameters is a loop over blocks that each belong to one segment.
class Layout {
 public:
  static constexpr int kBlock = 256;

  static int64_t BlocksFor(int64_t size) { return (size + kBlock - 1) / kBlock; }

  // Fills in the offset and the size.
  void Add(Segment segment);

  // Null if there is none.
  const Segment* Find(std::string_view name) const;
  const Segment& operator[](std::string_view name) const;
  const std::vector<Segment>& segments() const { return segments_; }

  // With the padding.
  int64_t size() const { return size_; }
  int64_t blocks() const { return size_ / kBlock; }
  // Without padding and frozen tensors.
  int64_t TrainedWeights() const;

 private:
  std::vector<Segment> segments_;
  int64_t size_ = 0;
};

}  // namespace hone
