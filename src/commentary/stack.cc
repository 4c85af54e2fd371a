#include "commentary/stack.h"

#include <cmath>
#include <ranges>

#include "base/error.h"
#include "commentary/branch_kernels.h"
#include "commentary/stack_kernels.h"
#include "compute/map.h"

namespace hone::commentary {
namespace {

// Sines, then cosines. An odd width ends in a zero.
MatrixBuffer PositionEncodings(Device& device, int positions, int width) {
  constexpr double kLongestPeriod = 10000;
  const int half = width / 2;
  std::vector<float> values(int64_t{positions} * width);
  for (int index = 0; index < half; ++index) {
    const double frequency = std::pow(kLongestPeriod, -index / std::max(half - 1.0, 1.0));
    for (int64_t position = 0; position < positions; ++position) {
      values[position * width + index] = std::sin(position * frequency);
      values[position * width + half + index] = std::cos(position * frequency);
    }
  }
  MatrixBuffer table(device, positions, width);
  device.Upload(table.data, values.data(), values.size() * sizeof(float));
  return table;
}

}  // namespace

// A joint, and the branch that reads it. The embeddings take the place of a branch before the first
// stage, and the last stage has no branch.
struct Stack::Stage {
  Joint JointOf(const Slice& slice, float rate) const {
    return {slice.tokens, {rate, 2 * index}, sum, gamma.exact, statistics.data()};
  }
  Dropout InnerDropout(float rate) const { return {rate, 2 * index + 1}; }

  uint32_t index;
  // In the layout.
  std::string first_tensor;
  // Of the branch before.
  Weight bias;
  Weight gamma;
  Weight beta;
  Matrix sum;
  Matrix normalised;
  Buffer<RowStatistics> statistics;
  std::unique_ptr<Branch> branch;
};

Stack::Stack(const Blueprint& blueprint)
    : device_(blueprint.device),
      embedding_(blueprint.Find(kEmbedding)),
      embedding_scale_(std::sqrt(static_cast<float>(blueprint.shape.width))),
      token_positions_(
          PositionEncodings(device_, blueprint.shape.max_length, blueprint.shape.width)),
      memory_positions_(PositionEncodings(device_, kMemoryVectors, blueprint.shape.memory_width)),
      memory_(blueprint.Operands(int64_t{blueprint.comments} * kMemoryVectors,
                                 blueprint.shape.memory_width)),
      branch_(blueprint.Operands(blueprint.rows, blueprint.shape.width)),
      of_normalised_(blueprint.Operands(blueprint.rows, blueprint.shape.width)),
      of_sum_(device_, blueprint.rows, blueprint.shape.width),
      scratch_(blueprint) {
  Weight bias;
  for (int layer = 0; layer < blueprint.shape.layers; ++layer) {
    AddStage(blueprint, LayerTensor(layer, "self/norm"), bias,
             NewSelfAttention(blueprint, layer, scratch_));
    AddStage(blueprint, LayerTensor(layer, "cross/norm"), {},
             NewCrossAttention(blueprint, layer, scratch_));
    AddStage(blueprint, LayerTensor(layer, "feed/norm"), {},
             NewFeedForward(blueprint, layer, scratch_));
    bias = blueprint.Find(LayerTensor(layer, "feed/output_bias"));
  }
  AddStage(blueprint, kFinalNorm, bias, nullptr);
}

Stack::~Stack() = default;

void Stack::AddStage(const Blueprint& blueprint, const std::string& norm, const Weight& bias,
                     std::unique_ptr<Branch> branch) {
  stages_.push_back({static_cast<uint32_t>(stages_.size()),
                     norm + "/gamma",
                     bias,
                     blueprint.Find(norm + "/gamma"),
                     blueprint.Find(norm + "/beta"),
                     scratch_.Activations("sum", blueprint.rows, branch_.cols, ElementType::kFloat),
                     scratch_.Activations("normalised", branch_.cols),
                     {device_, static_cast<size_t>(blueprint.rows)},
                     std::move(branch)});
}

void Stack::Remember(const Slice& slice, const Matrix& encodings) {
  if (encodings.cols < memory_.cols) {
    Fail("expected encodings of width {}, found {}", memory_.cols, encodings.cols);
  }
  const Matrix memory = memory_.Rows(0, int64_t{slice.comment_count} * kMemoryVectors);
  Map(device_, {memory.rows, memory.cols, encodings.aligned()},
      MemoryOp{slice.comments, encodings, memory_positions_, memory});
  for (const Stage& stage : stages_) {
    if (stage.branch) stage.branch->Remember(memory);
  }
}

Matrix Stack::Forward(const Slice& slice, float dropout) {
  const Extent extent = {slice.rows, branch_.cols};
  const Matrix branch = branch_.Rows(0, slice.rows);
  Map(device_, extent,
      EmbedOp{slice.tokens, embedding_.exact, embedding_scale_, token_positions_, branch});
  Matrix previous;
  Matrix normalised;
  for (const Stage& stage : stages_) {
    normalised = stage.normalised.Rows(0, slice.rows);
    ForEachRow(device_, extent,
               JoinOp{stage.JointOf(slice, dropout), previous, stage.bias.exact, branch,
                      stage.beta.exact, normalised});
    if (stage.branch) stage.branch->Forward(slice, stage.InnerDropout(dropout), normalised, branch);
    previous = stage.sum;
  }
  return normalised;
}

void Stack::Backward(const Slice& slice, float dropout, const Parameters* finishing) {
  const Extent extent = {slice.rows, branch_.cols};
  const Matrix of_branch = branch_.Rows(0, slice.rows);
  const Matrix of_normalised = OutputGradients(slice);
  for (const Stage& stage : std::views::reverse(stages_)) {
    if (stage.branch) {
      stage.branch->Backward(slice, stage.InnerDropout(dropout),
                             stage.normalised.Rows(0, slice.rows), of_branch, of_normalised);
    }
    const Joint joint = stage.JointOf(slice, dropout);
    ForEachRow(device_, extent, MeanGradientsOp{joint, of_normalised});
    SumColumns(device_, extent,
               JoinBackwardOp{joint, of_normalised, of_sum_, !stage.branch, of_branch},
               scratch_.column_sums());
    ForEach(device_, extent.cols,
            AddToVectorsOp{scratch_.column_sums(),
                           {stage.gamma.gradient, stage.beta.gradient, stage.bias.gradient}});
    if (finishing != nullptr) finishing->FinishedFrom(stage.first_tensor);
  }
  Scatter(device_, extent,
          EmbedBackwardOp{slice.tokens, of_branch, embedding_scale_, embedding_.gradient});
}

}  // namespace hone::commentary
