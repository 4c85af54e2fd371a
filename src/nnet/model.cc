#include "nnet/model.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "base/text.h"
#include "io/kaldi_names.h"

namespace hone {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kVersionKey = "hone.version";
constexpr const char* kKindKey = "hone.kind";
constexpr std::string_view kArchitecturePrefix = "architecture.";
constexpr std::string_view kNotePrefix = "note.";

const Tensor* FindTensor(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.tensors, name, &Tensor::name);
  return found == model.tensors.end() ? nullptr : &*found;
}

bool IsFinite(float value) { return std::isfinite(value); }

// How many leading values are finite, in whole stretches. Their fixed length lets the test
// vectorise.
size_t FiniteStretches(std::span<const float> values) {
  constexpr size_t kStretch = 256;
  size_t done = 0;
  for (; done + kStretch <= values.size(); done += kStretch) {
    int finite = 0;
    for (size_t i = 0; i < kStretch; ++i) finite += static_cast<int>(IsFinite(values[done + i]));
    if (finite < static_cast<int>(kStretch)) break;
  }
  return done;
}

// A GMM, too, starts with a transition model.
bool HoldsNnet3(Input& input) {
  for (std::string line; input.ReadLine(line);) {
    if (line.find("<Nnet3>") != std::string::npos) return true;
  }
  return false;
}

// Kaldi's FILE:OFFSET too, unless a file has that very name.
std::unique_ptr<Input> OpenModel(const std::string& name) {
  std::error_code absent;
  const bool may_have_offset = IsPlainFileName(name) && name.find(':') != std::string::npos &&
                               !std::filesystem::exists(name, absent);
  return may_have_offset ? ReadName::Parse(name).Open() : std::make_unique<Input>(name);
}

bool HoldsModel(const std::string& name) {
  try {
    Input input(name);
    if (StartsLikeKaldiModel(input)) return HoldsNnet3(input);
    return SafetensorsReader(input).metadata().contains(kKindKey);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Metadata ModelHeader::ToMetadata() const {
  Metadata metadata = {{kVersionKey, std::to_string(kFormatVersion)}, {kKindKey, kind}};
  for (const auto& [name, value] : architecture) {
    metadata[std::string(kArchitecturePrefix) + name] = value;
  }
  for (const auto& [name, value] : notes) metadata[std::string(kNotePrefix) + name] = value;
  return metadata;
}

ModelHeader ModelHeader::FromMetadata(const Metadata& metadata, const std::string& file_name) {
  if (!metadata.contains(kKindKey) || !metadata.contains(kVersionKey)) {
    Fail("{}: expected a model, found a safetensors file without {} and {} in its metadata",
         file_name, kKindKey, kVersionKey);
  }
  if (metadata.at(kVersionKey) != std::to_string(kFormatVersion)) {
    Fail("{}: expected model format {}, found {}; a newer release wrote it", file_name,
         kFormatVersion, Excerpt(metadata.at(kVersionKey)));
  }
  ModelHeader header{metadata.at(kKindKey), {}};
  for (const auto& [key, value] : metadata) {
    if (key.starts_with(kArchitecturePrefix)) {
      header.architecture[key.substr(kArchitecturePrefix.size())] = value;
    } else if (key.starts_with(kNotePrefix)) {
      header.notes[key.substr(kNotePrefix.size())] = value;
    }
  }
  return header;
}

Model Model::Zeros(ModelHeader header, const Layout& layout) {
  Model model{std::move(header), {}, "the new model"};
  for (const Segment& segment : layout.segments()) {
    model.tensors.push_back(Tensor::Zeros(segment.name, segment.shape));
  }
  return model;
}

std::span<const float> Model::operator[](std::string_view name) const {
  const Tensor* tensor = FindTensor(*this, name);
  if (tensor == nullptr) Fail("{}: expected a tensor named {}, found none", source, name);
  return tensor->floats();
}

std::span<float> Model::operator[](std::string_view name) {
  const std::span<const float> values = std::as_const(*this)[name];
  return {const_cast<float*>(values.data()), values.size()};
}

void Model::CheckFits(const Layout& layout) const {
  for (const Segment& segment : layout.segments()) {
    const Tensor* tensor = FindTensor(*this, segment.name);
    if (tensor == nullptr || tensor->shape != segment.shape || tensor->dtype != "F32") {
      Fail("{}: expected tensor {} to be {} F32, found {}", source, segment.name,
           FormatShape(segment.shape),
           tensor == nullptr ? "none" : FormatShape(tensor->shape) + " " + tensor->dtype);
    }
  }
  for (const Tensor& tensor : tensors) {
    if (tensor.dtype == "F32" && layout.Find(tensor.name) == nullptr) {
      Fail("{}: its architecture has no place for tensor {}", source, Excerpt(tensor.name));
    }
  }
}

void CheckFinite(const Tensor& tensor, const std::string& file_name) {
  if (tensor.dtype != "F32") return;
  const std::span<const float> values = tensor.floats();
  const auto bad = std::ranges::find_if_not(values.subspan(FiniteStretches(values)), IsFinite);
  if (bad != values.end()) {
    Fail("{}: tensor {}, element {}: expected a finite weight, found {}", file_name,
         Excerpt(tensor.name), bad - values.begin(), *bad);
  }
}

bool StartsLikeKaldiModel(Input& input) {
  constexpr std::string_view kBinaryMark("\0B", 2);
  constexpr size_t kEnough = 64;
  std::string_view start = input.Peek(kEnough);
  start = start.starts_with(kBinaryMark) ? start.substr(kBinaryMark.size())
                                         : Trim(WithoutByteOrderMark(start));
  return start.starts_with("<Nnet3>") || start.starts_with("<TransitionModel>");
}

ModelReader::ModelReader(const std::string& name, KaldiModelReader read_kaldi)
    : input_(OpenModel(name)) {
  if (StartsLikeKaldiModel(*input_)) {
    if (read_kaldi == nullptr) Fail("{}: this tool does not handle Kaldi's models", input_->name());
    rest_ = read_kaldi(*input_);
    tensors_.assign(rest_.tensors.begin(), rest_.tensors.end());
  } else {
    safetensors_.emplace(*input_);
    rest_.header = ModelHeader::FromMetadata(safetensors_->metadata(), input_->name());
    tensors_ = safetensors_->tensors();
  }
  rest_.source = input_->name();
}

ModelReader::~ModelReader() = default;

Tensor ModelReader::Next() {
  const size_t place = next_++;
  return safetensors_ ? safetensors_->Next() : std::move(rest_.tensors[place]);
}

Model ReadModel(const std::string& name, KaldiModelReader read_kaldi) {
  ModelReader reader(name, read_kaldi);
  Model model{reader.header(), {}, reader.name()};
  while (!reader.AtEnd()) {
    Tensor tensor = reader.Next();
    if (BelongsToModel(tensor)) model.tensors.push_back(std::move(tensor));
  }
  for (const Tensor& tensor : model.tensors) CheckFinite(tensor, model.source);
  return model;
}

void WriteModel(const Model& model, Output& output) {
  std::vector<TensorView> views;
  for (const Tensor& tensor : model.tensors) {
    CheckFinite(tensor, output.name());
    views.push_back(tensor.view());
  }
  WriteSafetensors(output, model.header.ToMetadata(), std::move(views));
  output.CommitDurably();
}

std::unique_ptr<Output> OpenModelOutput(const std::string& name) {
  if (IsSpecifier(name)) {
    FailUsage("expected a file for the model, found the table {}; the output comes last", name);
  }
  if (WouldReplaceData(name) && !HoldsModel(name)) {
    Fail("{} exists and is not a model, so it will not be replaced; the output comes last", name);
  }
  return std::make_unique<Output>(name, IfExists::kReplace);
}

}  // namespace hone
