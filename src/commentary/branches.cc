#include "commentary/branches.h"

#include <cmath>

#include "commentary/attention.h"
#include "commentary/branch_kernels.h"
#include "compute/cpu/tasks.h"
#include "compute/map.h"

namespace hone::commentary {
namespace {

// A projection, a way to mix what it gives, and a projection of the result.
class AttentionBranch : public Branch {
 public:
  void Forward(const Slice& slice, Dropout dropout, const Matrix& in, const Matrix& out) final {
    Begin(slice, dropout);
    input_.Apply(device_, in, projected());
    Mix();
    output_.Apply(device_, mixed(), out);
  }

  void Backward(const Slice& slice, Dropout dropout, const Matrix& in, const Matrix& out_gradient,
                const Matrix& in_gradient) final {
    Begin(slice, dropout);
    const Matrix of_mixed = scratch_.Like(Scratch::kNarrow, mixed());
    const Matrix of_projected = scratch_.Like(Scratch::kWide, projected());
    output_.Backward(device_, mixed(), out_gradient, of_mixed);
    MixBackward(of_mixed, of_projected);
    input_.Backward(device_, in, of_projected, in_gradient);
  }

 protected:
  AttentionBranch(const Blueprint& blueprint, Scratch& scratch, const std::string& prefix,
                  const char* input)
      : device_(blueprint.device),
        shape_(blueprint.shape),
        scratch_(scratch),
        input_(blueprint.Find(prefix + input)),
        output_(blueprint.Find(prefix + "output")),
        projected_(scratch.Activations(input, input_.exact.rows)),
        mixed_(scratch.Activations("mixed", shape_.width)),
        log_sums_(device_, blueprint.rows * shape_.heads) {
    scratch.Reserve(Scratch::kNarrow, mixed_);
    scratch.Reserve(Scratch::kWide, projected_);
  }

  virtual void Mix() = 0;
  virtual void MixBackward(const Matrix& of_mixed, const Matrix& of_projected) = 0;

  const Slice& slice() const { return slice_; }
  Matrix projected() const { return projected_.Rows(0, slice_.rows); }
  Matrix mixed() const { return mixed_.Rows(0, slice_.rows); }
  // Queries, keys or values, where they lie side by side.
  Matrix Part(const Matrix& all, int index) const {
    return all.Cols(index * shape_.width, shape_.width);
  }

  Attention AttentionOver(Attention::Over over, const Matrix& queries, const Matrix& keys,
                          const Matrix& values, const Matrix& outputs) const {
    const float scale = 1 / std::sqrt(static_cast<float>(shape_.head_size()));
    return {over,    slice_, shape_.heads, scale,   dropout_,
            queries, keys,   values,       outputs, log_sums_.data()};
  }

  Device& device_;
  DecoderShape shape_;
  const Scratch& scratch_;

 private:
  void Begin(const Slice& slice, Dropout dropout) {
    slice_ = slice;
    dropout_ = dropout;
  }

  Weight input_;
  Weight output_;
  Matrix projected_;
  Matrix mixed_;
  Buffer<float> log_sums_;
  Slice slice_;
  Dropout dropout_;
};

class SelfAttention final : public AttentionBranch {
 public:
  SelfAttention(const Blueprint& blueprint, int layer, Scratch& scratch)
      : AttentionBranch(blueprint, scratch, LayerTensor(layer, "self/"), "query_key_value") {
    if (!blueprint.generates) return;
    cache_ = blueprint.Operands(int64_t{blueprint.comments} * shape_.max_length, 2 * shape_.width);
  }

 private:
  Matrix own_keys() const { return projected().Cols(shape_.width, 2 * shape_.width); }
  Attention attention() const {
    const Matrix keys = cache_ ? Matrix(cache_) : own_keys();
    return AttentionOver(Attention::Over::kEarlierTokens, Part(projected(), 0), Part(keys, 0),
                         Part(keys, 1), mixed());
  }

  void Mix() override {
    if (cache_) {
      Map(device_, {slice().rows, cache_.cols, own_keys().aligned()},
          AppendOp{slice().comments, own_keys(), cache_});
    }
    Attend(device_, attention());
  }

  void MixBackward(const Matrix& of_mixed, const Matrix& of_projected) override {
    AttendBackward(device_, attention(),
                   {of_mixed, Part(of_projected, 0), Part(of_projected, 1), Part(of_projected, 2),
                    scratch_.dots()});
  }

  MatrixBuffer cache_;
};

// Projects the memory to keys and values, in one large product that suits tensor cores.
class ProjectedCrossAttention final : public AttentionBranch {
 public:
  ProjectedCrossAttention(const Blueprint& blueprint, int layer, Scratch& scratch)
      : AttentionBranch(blueprint, scratch, LayerTensor(layer, "cross/"), "query"),
        key_value_(blueprint.Find(LayerTensor(layer, "cross/key_value"))),
        keys_(blueprint.Operands(int64_t{blueprint.comments} * kMemoryVectors, 2 * shape_.width)) {
    scratch.Reserve(Scratch::kOther, keys_);
  }

  void Remember(const Matrix& memory) override {
    memory_ = memory;
    key_value_.Apply(device_, memory, keys());
  }

 private:
  Matrix keys() const { return keys_.Rows(0, memory_.rows); }
  Attention attention() const {
    return AttentionOver(Attention::Over::kMemory, projected(), Part(keys(), 0), Part(keys(), 1),
                         mixed());
  }

  void Mix() override { Attend(device_, attention()); }

  void MixBackward(const Matrix& of_mixed, const Matrix& of_projected) override {
    const Matrix of_keys = scratch_.Like(Scratch::kOther, keys());
    AttendBackward(device_, attention(),
                   {of_mixed, of_projected, Part(of_keys, 0), Part(of_keys, 1), scratch_.dots()});
    key_value_.Backward(device_, memory_, of_keys, {});
  }

  Weight key_value_;
  MatrixBuffer keys_;
  Matrix memory_;
};

// Most comments have far fewer tokens than the memory has vectors, so this projects the tokens:
// q . (K m) = (K' q) . m, and the weighted sum of V m is V times the weighted sum of m. The heads
// then all attend to the memory itself, which needs no gradient.
class FoldedCrossAttention final : public AttentionBranch {
 public:
  FoldedCrossAttention(const Blueprint& blueprint, int layer, Scratch& scratch)
      : AttentionBranch(blueprint, scratch, LayerTensor(layer, "cross/"), "query"),
        key_value_(blueprint.Find(LayerTensor(layer, "cross/key_value"))),
        folded_(scratch.Activations("folded", 2 * blueprint.rows,
                                    shape_.heads * shape_.memory_width, ElementType::kFloat)) {
    scratch.Reserve(Scratch::kOther, folded_);
  }

  void Remember(const Matrix& memory) override { memory_ = memory; }

 private:
  Matrix Queries(const Matrix& folded) const { return folded.Rows(0, slice().rows); }
  Matrix Sums(const Matrix& folded) const { return folded.Rows(slice().rows, slice().rows); }
  Matrix OfHead(const Matrix& all, int head) const {
    return all.Cols(head * (all.cols / shape_.heads), all.cols / shape_.heads);
  }
  Weight Key(int head) const {
    return key_value_.Rows(head * shape_.head_size(), shape_.head_size());
  }
  Weight Value(int head) const { return Key(shape_.heads + head); }
  Attention attention() const {
    return AttentionOver(Attention::Over::kSharedMemory, Queries(folded_), memory_, memory_,
                         Sums(folded_));
  }

  void Mix() override {
    cpu::RunTasks(shape_.heads, [&](int head) {
      device_.Multiply(OfHead(projected(), head), Key(head).operand, OfHead(Queries(folded_), head),
                       Write::kAssign);
    });
    Attend(device_, attention());
    cpu::RunTasks(shape_.heads, [&](int head) {
      Value(head).Apply(device_, OfHead(Sums(folded_), head), OfHead(mixed(), head));
    });
  }

  void MixBackward(const Matrix& of_mixed, const Matrix& of_projected) override {
    const Matrix of_folded = scratch_.Like(Scratch::kOther, folded_);
    for (int head = 0; head < shape_.heads; ++head) {
      Value(head).Backward(device_, OfHead(Sums(folded_), head), OfHead(of_mixed, head),
                           OfHead(Sums(of_folded), head));
    }
    AttendBackward(device_, attention(),
                   {Sums(of_folded), Queries(of_folded), {}, {}, scratch_.dots()});
    // The forward pass multiplied by the keys' weights as a dense layer's backward pass does.
    for (int head = 0; head < shape_.heads; ++head) {
      const Matrix of_queries = OfHead(Queries(of_folded), head);
      Key(head).Backward(device_, of_queries, OfHead(projected(), head), {});
      Key(head).Apply(device_, of_queries, OfHead(of_projected, head));
    }
  }

  Weight key_value_;
  Matrix folded_;
  Matrix memory_;
};

class FeedForward final : public Branch {
 public:
  FeedForward(const Blueprint& blueprint, int layer, Scratch& scratch)
      : device_(blueprint.device),
        scratch_(scratch),
        input_(blueprint.Find(LayerTensor(layer, "feed/hidden"))),
        bias_(blueprint.Find(LayerTensor(layer, "feed/hidden_bias"))),
        output_(blueprint.Find(LayerTensor(layer, "feed/output"))),
        hidden_(scratch.Activations("hidden", blueprint.shape.feed_forward)) {
    scratch.Reserve(Scratch::kWide, hidden_);
  }

  void Forward(const Slice& slice, Dropout dropout, const Matrix& in, const Matrix& out) override {
    const Matrix hidden = hidden_.Rows(0, slice.rows);
    input_.Apply(device_, in, hidden);
    Map(device_, {hidden.rows, hidden.cols},
        ActivateOp{slice.tokens, hidden, bias_.exact, dropout});
    output_.Apply(device_, hidden, out);
  }

  void Backward(const Slice& slice, Dropout dropout, const Matrix& in, const Matrix& out_gradient,
                const Matrix& in_gradient) override {
    const Matrix hidden = hidden_.Rows(0, slice.rows);
    const Matrix of_hidden = scratch_.Like(Scratch::kWide, hidden);
    output_.Backward(device_, hidden, out_gradient, of_hidden);
    SumColumns(device_, {hidden.rows, hidden.cols},
               ActivateBackwardOp{hidden, of_hidden, 1 / (1 - dropout.rate)},
               scratch_.column_sums());
    ForEach(device_, hidden.cols, AddToVectorsOp{scratch_.column_sums(), {bias_.gradient}});
    input_.Backward(device_, in, of_hidden, in_gradient);
  }

 private:
  Device& device_;
  const Scratch& scratch_;
  Weight input_;
  Weight bias_;
  Weight output_;
  Matrix hidden_;
};

// By the multiplications for each token of a training step. Projecting makes thinner products and
// takes more memory, so it must save a third.
bool FoldingPays(const DecoderShape& shape, double mean_length) {
  const double key_value = 2.0 * shape.width * shape.memory_width;
  const double folded = 3 * key_value + 5.0 * kMemoryVectors * shape.heads * shape.memory_width;
  const double projected = kMemoryVectors * (2 * key_value / mean_length + 7.0 * shape.width);
  return 2 * folded < 3 * projected;
}

}  // namespace

Scratch::Scratch(const Blueprint& blueprint)
    : blueprint_(blueprint),
      dots_(blueprint.device, blueprint.rows * blueprint.shape.heads),
      column_sums_(blueprint.device, std::max(AddToVectorsOp::kMostVectors * blueprint.shape.width,
                                              blueprint.shape.feed_forward)) {}

Matrix Scratch::Activations(const std::string& name, int64_t rows, int cols, ElementType type) {
  const auto shared = blueprint_.gradients ? activations_.end() : activations_.find(name);
  if (shared != activations_.end()) return shared->second;
  return activations_.emplace(name, MatrixBuffer(blueprint_.device, rows, cols, type))->second;
}

Matrix Scratch::Activations(const std::string& name, int cols) {
  return Activations(name, blueprint_.rows, cols, blueprint_.device.operand_type());
}

void Scratch::Reserve(Use use, const Matrix& like) {
  if (!blueprint_.gradients || like.rows * like.cols <= operands_[use].rows) return;
  operands_[use] = blueprint_.Operands(like.rows * like.cols, 1);
}

Matrix Scratch::Like(Use use, const Matrix& like) const {
  return operands_[use].Rows(0, like.rows * like.cols).Reshaped(like.cols);
}

std::unique_ptr<Branch> NewSelfAttention(const Blueprint& blueprint, int layer, Scratch& scratch) {
  return std::make_unique<SelfAttention>(blueprint, layer, scratch);
}

std::unique_ptr<Branch> NewCrossAttention(const Blueprint& blueprint, int layer, Scratch& scratch) {
  if (blueprint.device.is_gpu() || !FoldingPays(blueprint.shape, blueprint.mean_length)) {
    return std::make_unique<ProjectedCrossAttention>(blueprint, layer, scratch);
  }
  return std::make_unique<FoldedCrossAttention>(blueprint, layer, scratch);
}

std::unique_ptr<Branch> NewFeedForward(const Blueprint& blueprint, int layer, Scratch& scratch) {
  return std::make_unique<FeedForward>(blueprint, layer, scratch);
}

}  // namespace hone::commentary
