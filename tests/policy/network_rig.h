#pragma once

#include <optional>

#include "policy/network.h"
#include "support/devices.h"

namespace hone::policy {

// Also skips a GPU in a build without cuDNN.
class ConvolvingTest : public testing::DeviceTest {
 protected:
  void SetUp() override;
};

// No tensor has its initial value, so that each one matters.
Model RandomModel(const Architecture& net, uint64_t seed);
// Random bits, which are no chess. One position in three has no search value.
games::SampleBatch RandomBatch(int positions, uint64_t seed);

// A network with all that it needs, and a teacher if one is given.
class NetworkRig {
 public:
  NetworkRig(Device& device, const Model& model, int capacity, const LossOptions& loss = {},
             const Model* teacher = nullptr, bool fuse = false);

  // These return what was added to the metrics since the last such call.
  std::vector<double> TakeMetrics();
  std::vector<double> Step(const games::SampleBatch& samples);
  std::vector<double> Evaluate(const games::SampleBatch& samples);

  Model Weights() const;
  // Summed, without kGradientScale.
  Model Gradients() const;

  Parameters parameters;
  DeviceBatch batch;
  Buffer<double> metrics;
  std::optional<FrozenNetwork> frozen;
  Network network;

 private:
  Device& device_;
  ModelHeader header_;
};

}  // namespace hone::policy
