#include "optim/layout.h"

#include <algorithm>

#include "base/error.h"

namespace hone {

void Layout::Add(Segment segment) {
  segment.offset = size_;
  segment.size = 1;
  for (const int64_t length : segment.shape) segment.size *= length;
  size_ += BlocksFor(segment.size) * kBlock;
  segments_.push_back(std::move(segment));
}

const Segment* Layout::Find(std::string_view name) const {
  const auto found = std::ranges::find(segments_, name, &Segment::name);
  return found == segments_.end() ? nullptr : &*found;
}

const Segment& Layout::operator[](std::string_view name) const {
  const Segment* segment = Find(name);
  if (segment == nullptr) Fail("the model has no tensor named {}", name);
  return *segment;
}

int64_t Layout::TrainedWeights() const {
  int64_t count = 0;
  for (const Segment& segment : segments_) count += segment.rate == 0 ? 0 : segment.size;
  return count;
}

}  // namespace hone
