#pragma once

// The model file: safetensors, whose metadata gives the format version, the kind of model and its
// architecture.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "io/output.h"
#include "io/safetensors.h"
#include "optim/layout.h"

namespace hone {

// Tensors whose names begin so belong to a checkpoint's run, not to its model.
inline constexpr std::string_view kTrainingStatePrefix = "training/";

// A model that came from another format keeps all of that file but its weights in a tensor of bytes
// with this name. Models of one architecture may differ in it.
inline constexpr std::string_view kOutlineName = "outline";

inline bool BelongsToModel(const TensorInfo& tensor) {
  return !tensor.name.starts_with(kTrainingStatePrefix);
}

struct ModelHeader {
  std::string kind;
  // The options of nnet-init that give this model's shape, or its parts, by names with a dot.
  OptionValues architecture;
  // Remarks that say nothing about the shape, such as where the weights came from.
  Metadata notes = {};

  bool operator==(const ModelHeader& other) const {
    return kind == other.kind && architecture == other.architecture;
  }

  Metadata ToMetadata() const;
  // Fails unless it describes a model in a format that this release reads.
  static ModelHeader FromMetadata(const Metadata& metadata, const std::string& file_name);
};

struct Model {
  ModelHeader header;
  std::vector<Tensor> tensors;
  // Where it came from, for messages.
  std::string source;

  static Model Zeros(ModelHeader header, const Layout& layout);

  std::span<float> operator[](std::string_view name);
  std::span<const float> operator[](std::string_view name) const;

  // Fails unless the F32 tensors are exactly those of `layout`. Tensors of other types are not
  // weights but data that travels with the model, such as names.
  void CheckFits(const Layout& layout) const;
};

// Whether what comes next begins like one of Kaldi's models.
bool StartsLikeKaldiModel(Input& input);
// Layers that know Kaldi's models pass one of these to the functions that read a model.
using KaldiModelReader = Model (*)(Input& input);

// Hands out one tensor at a time. Only a Kaldi model is held whole.
class ModelReader {
 public:
  ModelReader(const std::string& name, KaldiModelReader read_kaldi);
  ~ModelReader();

  const std::string& name() const { return rest_.source; }
  const ModelHeader& header() const { return rest_.header; }
  const std::vector<TensorInfo>& tensors() const { return tensors_; }
  bool AtEnd() const { return next_ == tensors_.size(); }
  Tensor Next();

 private:
  std::unique_ptr<Input> input_;
  std::optional<SafetensorsReader> safetensors_;
  Model rest_;
  std::vector<TensorInfo> tensors_;
  size_t next_ = 0;
};

// Both refuse weights that are not finite. A checkpoint reads as the model within it.
Model ReadModel(const std::string& name, KaldiModelReader read_kaldi = nullptr);
void WriteModel(const Model& model, Output& output);

void CheckFinite(const Tensor& tensor, const std::string& file_name);

// Opens an output that may replace a model, an nnet3 file too, but never another kind of file.
std::unique_ptr<Output> OpenModelOutput(const std::string& name);

}  // namespace hone
