#include "network_rig.h"

#include "base/random.h"
#include "nnet/transfer.h"
#include "policy/convolutions.h"

namespace hone::policy {
namespace {

Architecture NetOf(const Model& model) {
  return Architecture::FromHeader(model.header, model.source);
}

}  // namespace

void ConvolvingTest::SetUp() {
  DeviceTest::SetUp();
  if (!IsSkipped() && !HasFailure() && !CanConvolve(device())) GTEST_SKIP() << "no cuDNN";
}

Model RandomModel(const Architecture& net, uint64_t seed) {
  Model model = NewModel(net, seed);
  Random random(seed, "test weights");
  for (Tensor& tensor : model.tensors) {
    if (tensor.name.ends_with(kKernel)) continue;
    for (float& value : tensor.floats()) value += random.Uniform(-0.3, 0.3);
  }
  return model;
}

games::SampleBatch RandomBatch(int positions, uint64_t seed) {
  Random random(seed, "test batch");
  games::SampleBatch batch;
  for (int position = 0; position < positions; ++position) {
    games::Planes& planes = batch.planes.emplace_back();
    for (uint64_t& word : planes.words) {
      word = random.Next();
      word &= random.Next();
    }
    planes.words[games::kInputPlanes - 1] = random.Below(150);

    const int begin = batch.policy.size();
    const int moves = 1 + random.Below(40);
    const int first_move = random.Below(games::kPolicySize);
    for (int i = 1; i <= moves; ++i) {
      batch.policy.push_back(
          {(first_move + 101 * i) % games::kPolicySize, 2.0F * i / (moves * (moves + 1))});
    }
    batch.targets.push_back({random.Below(3) - 1.0F, static_cast<float>(random.Uniform(-1, 1)),
                             position % 3 == 1 ? 0.0F : 1.0F, begin, begin + moves});
  }
  return batch;
}

NetworkRig::NetworkRig(Device& device, const Model& model, int capacity, const LossOptions& loss,
                       const Model* teacher, bool fuse)
    : parameters(UploadModel(device, model, NetOf(model).layout())),
      batch(device, capacity),
      metrics(device,
              teacher == nullptr ? Metric::kCountWithoutTeacher : Metric::kCountWithTeacher),
      network(device, NetOf(model), parameters, loss, capacity,
              teacher == nullptr ? nullptr : &frozen.emplace(device, *teacher, capacity), fuse),
      device_(device),
      header_(model.header) {}

std::vector<double> NetworkRig::TakeMetrics() {
  std::vector<double> sums = metrics.Download();
  metrics.Zero();
  return sums;
}

std::vector<double> NetworkRig::Step(const games::SampleBatch& samples) {
  batch.Send(samples);
  network.Step(batch, metrics.data());
  return TakeMetrics();
}

std::vector<double> NetworkRig::Evaluate(const games::SampleBatch& samples) {
  batch.Send(samples);
  network.Evaluate(batch, metrics.data());
  return TakeMetrics();
}

Model NetworkRig::Weights() const {
  return DownloadModel(device_, header_, parameters.layout, parameters.weights.data());
}

Model NetworkRig::Gradients() const {
  Model model = DownloadModel(device_, header_, parameters.layout, parameters.gradients.data());
  for (Tensor& tensor : model.tensors) {
    for (float& value : tensor.floats()) value /= kGradientScale;
  }
  return model;
}

}  // namespace hone::policy
