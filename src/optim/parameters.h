#pragma once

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

  Layout layout;
  Buffer<float> weights;
  Buffer<float> gradients;

 private:
  Matrix View(float* flat, std::string_view name) const {
    const Segment* segment = layout.Find(name);
    if (segment == nullptr) return {};
    const auto cols = static_cast<int>(segment->shape.back());
    return Matrix::Of(flat + segment->offset, segment->size / cols, cols);
  }
};

}  // namespace hone
