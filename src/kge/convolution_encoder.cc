// ConvE. Features are stored with the channel last, so both of its layers are a product followed
// by a normalisation of columns.

#include "base/round_up.h"
#include "compute/map.h"
#include "kge/convolution_kernels.h"
#include "kge/encoder.h"

namespace hone::kge {
namespace {

class NormalizedLayer {
 public:
  NormalizedLayer(const Pass& pass, const std::string& name, int64_t capacity, int rows_per_query,
                  float dropout_before, float dropout_after)
      : device_(pass.device),
        training_(pass.training),
        rows_per_query_(rows_per_query),
        weight_(pass.TableOf(name + ".weight")),
        bias_(pass.TableOf(name + ".bias")),
        running_mean_(pass.parameters.Weights(name + ".mean")),
        running_variance_(pass.parameters.Weights(name + ".variance")),
        before_{dropout_before, pass.step_key},
        after_{dropout_after, pass.step_key},
        products_(device_, capacity * rows_per_query, running_mean_.cols),
        out_(device_, products_.rows, products_.cols),
        statistics_(device_, Normalization::kCount, products_.cols) {}

  // Holds the results after Forward, and must hold their gradients before Backward.
  Matrix Outputs(const QueryBlock& block) const { return out_.Rows(0, Rows(block)); }

  void Forward(const QueryBlock& block, const Matrix& in) const {
    const Normalization layer = Of(block);
    device_.Multiply(in, Transposed(weight_.weights), layer.products, Write::kAssign);
    if (training_) {
      statistics_.Zero();
      Scatter(device_, Chunks(block), ColumnSumsOp{layer, Normalization::kSum});
      Scatter(device_, Chunks(block), ColumnSumsOp{layer, Normalization::kSquares});
    }
    ForEach(device_, out_.cols,
            SettleStatisticsOp{layer, training_, running_mean_.FloatRow(0),
                               running_variance_.FloatRow(0)});
    Map(device_, {Rows(block), out_.cols}, NormalizeOp{layer});
  }

  // Overwrites the inputs with their gradients.
  void Backward(const QueryBlock& block, const Matrix& in) const {
    const Normalization layer = Of(block);
    Scatter(device_, Chunks(block), ColumnSumsOp{layer, Normalization::kSlopes});
    Scatter(device_, Chunks(block), NormalizeBackwardOp{layer});
    device_.Multiply(Transposed(layer.out), in, weight_.gradients, Write::kAdd);
    device_.Multiply(layer.out, weight_.weights, in, Write::kAssign);
  }

 private:
  int64_t Rows(const QueryBlock& block) const { return block.rows * rows_per_query_; }
  Extent Chunks(const QueryBlock& block) const {
    return {DivideUp(Rows(block), kChunkRows), out_.cols};
  }
  Normalization Of(const QueryBlock& block) const {
    return {block,       rows_per_query_, products_.Rows(0, Rows(block)), bias_, before_, after_,
            statistics_, Outputs(block)};
  }

  Device& device_;
  bool training_;
  uint32_t rows_per_query_;
  Table weight_;
  Table bias_;
  Matrix running_mean_;
  Matrix running_variance_;
  Dropout before_;
  Dropout after_;
  MatrixBuffer products_;
  MatrixBuffer out_;
  MatrixBuffer statistics_;
};

class ConvolutionEncoder : public Encoder {
 public:
  ConvolutionEncoder(const Pass& pass, int64_t capacity)
      : pass_(pass),
        device_(pass.device),
        shape_(pass.net.convolution()),
        subjects_(device_, capacity, pass.net.entity_width()),
        relations_(device_, capacity, pass.net.entity_width()),
        patches_(device_, capacity * shape_.positions(), ConvolutionShape::kTaps),
        convolution_(pass, "convolution", capacity, shape_.positions(), 0, pass.dropout.channels),
        projection_(pass, "projection", capacity, 1, pass.dropout.projection, 0) {}

  Table relation_candidates() const override { return {}; }

  void Forward(const QueryBlock& block, bool /*predicts_relation*/,
               const Matrix& vectors) override {
    const Extent extent = {block.rows, subjects_.cols};
    Map(device_, extent, GatherOp{block, pass_.entities(), kSubject, {}, subjects_});
    Map(device_, extent, GatherOp{block, pass_.relations(), kRelation, {}, relations_});
    ForEach(device_, Patches(block).rows, UnfoldOp{images(), patches_});
    convolution_.Forward(block, Patches(block));
    projection_.Forward(block, Features(block));
    ForEach(device_, block.rows, PrependOneOp{projection_.Outputs(block), vectors, false});
  }

  void Backward(const QueryBlock& block, bool /*predicts_relation*/,
                const Matrix& gradients) override {
    ForEach(device_, block.rows, PrependOneOp{projection_.Outputs(block), gradients, true});
    projection_.Backward(block, Features(block));
    convolution_.Backward(block, Patches(block));
    ForEach(device_, block.rows * shape_.image_side * shape_.image_side,
            FoldOp{images(), patches_});
    const Extent extent = {block.rows, subjects_.cols};
    Scatter(device_, extent, GatherBackwardOp{block, pass_.entities(), kSubject, subjects_});
    Scatter(device_, extent, GatherBackwardOp{block, pass_.relations(), kRelation, relations_});
  }

 private:
  Images images() const { return {shape_, subjects_, relations_}; }
  Matrix Patches(const QueryBlock& block) const {
    return patches_.Rows(0, block.rows * shape_.positions());
  }
  Matrix Features(const QueryBlock& block) const {
    return convolution_.Outputs(block).Reshaped(shape_.positions() * ConvolutionShape::kChannels);
  }

  Pass pass_;
  Device& device_;
  ConvolutionShape shape_;
  MatrixBuffer subjects_;
  MatrixBuffer relations_;
  MatrixBuffer patches_;
  NormalizedLayer convolution_;
  NormalizedLayer projection_;
};

}  // namespace

std::unique_ptr<Encoder> NewConvolutionEncoder(const Pass& pass, int64_t capacity) {
  return std::make_unique<ConvolutionEncoder>(pass, capacity);
}

}  // namespace hone::kge
