#pragma once

#include <memory>
#include <vector>

#include "policy/architecture.h"
#include "policy/device_batch.h"
#include "policy/outputs.h"

namespace hone::policy {

struct Prediction {
  // By move, as games/sample.h numbers them.
  std::vector<float> logits;
  float value;
  float search_value;
};

// Scales a kernel as the norm after it would, and leaves the bias that remains in the norm's beta.
void FoldNorm(const std::string& convolution, const std::string& norm, Model& model);

// A network that only predicts, with each batch norm that directly follows a 3x3 convolution folded
// into it. It has its own copy of the weights, and keeps nothing for a backward pass.
class FrozenNetwork {
 public:
  FrozenNetwork(Device& device, const Model& model, int capacity);
  ~FrozenNetwork();

  // These two only queue work, so they can be replayed. What they return lasts until the next call.
  Outputs Forward(const DeviceBatch& batch);
  // The tower's output alone: 64 rows for each position, in the device's operand type.
  Matrix Encode(const DeviceBatch& batch);

  // Waits for the device.
  std::vector<Prediction> Predict(const DeviceBatch& batch);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace hone::policy
