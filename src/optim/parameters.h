#pragma once

#include <functional>

#include "compute/buffer.h"
#include "optim/layout.h"

namespace hone {

// A model's weights on a device, and their gradients. A step adds to the gradients, and the
// optimizer's pass clears them.
struct Parameters {
  Parameters(Device& device, Layout tensors)
      : layout(std::move(tensors)),
        weights(device, layout.size()),
        gradients(device, layout.size()) {}

  // A tensor as rows of its last dimension; an empty matrix if the model has none of that name.
  Matrix Weights(std::string_view name) const { return View(weights.data(), name); }
  Matrix Gradients(std::string_view name) const { return View(gradients.data(), name); }

  // For a backward pass to say, from the thread that queues it, that it has queued all that adds to
  // this tensor's gradient and to those after it. Ranks can then start to sum them.
  void FinishedFrom(std::string_view name) const {
    if (on_finished) on_finished(layout[name].offset);
  }

  Layout layout;
  Buffer<float> weights;
  Buffer<float> gradients;
  std::function<void(int64_t offset)> on_finished;

 private:
  Matrix View(float* flat, std::string_view name) const {
    const Segment* segment = layout.Find(name);
    if (segment == nullptr) return {};
    const auto cols = static_cast<int>(segment->shape.back());
    return Matrix::Of(flat + segment->offset, segment->size / cols, cols);
  }
};

}  // namespace hone
