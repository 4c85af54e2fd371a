#include "commentary/architecture.h"

#include <algorithm>
#include <filesystem>

#include "base/hash.h"
#include "commentary/chunk.h"
#include "io/input.h"
#include "nnet/read_architecture.h"
#include "policy/architecture.h"

namespace hone::commentary {
namespace {

constexpr const char* kTowerTensor = "tower";
constexpr const char* kVocabularyTensor = "vocabulary";

void RegisterWithParts(DecoderShape& shape, OptionSet& options) {
  shape.Register(options);
  options.Add("tower.channels", &shape.memory_width, "");
  options.Add("vocabulary.pieces", &shape.vocabulary, "");
}

ModelHeader HeaderOf(DecoderShape shape) {
  OptionSet options;
  RegisterWithParts(shape, options);
  return {std::string(kKindName), options.Values()};
}

DecoderShape ShapeOf(const Model& model) {
  DecoderShape shape;
  OptionSet options;
  RegisterWithParts(shape, options);
  ReadArchitecture(model.header, model.source, kKindName, "a commentary model", options,
                   [&] { shape.Check(); });
  return shape;
}

Layout LayoutOf(const DecoderShape& shape) {
  Layout layout;
  shape.AddSegments(layout);
  return layout;
}

void Embed(const char* name, std::string bytes, Model& model) {
  const TensorInfo info = {name, {std::ssize(bytes)}, "U8"};
  model.tensors.push_back({info, std::move(bytes)});
}

const std::string& Embedded(const Model& model, const char* name) {
  const auto found = std::ranges::find(model.tensors, name, &Tensor::name);
  if (found == model.tensors.end()) {
    Fail("{}: expected a tensor named {}, found none", model.source, name);
  }
  return found->bytes;
}

Model TowerOf(const Model& model) {
  Input input(model.source + ", tensor " + kTowerTensor, Embedded(model, kTowerTensor));
  SafetensorsReader reader(input);
  Model tower = {ModelHeader::FromMetadata(reader.metadata(), input.name()), {}, input.name()};
  while (!reader.AtEnd()) CheckFinite(tower.tensors.emplace_back(reader.Next()), tower.source);
  return tower;
}

int ChannelsOf(const Model& tower) {
  const auto net = policy::Architecture::FromHeader(tower.header, tower.source);
  tower.CheckFits(net.layout());
  return net.channels;
}

std::string VocabularyFile(const std::string& name) {
  std::error_code absent;
  return std::filesystem::is_directory(name, absent) ? name + "/" + kVocabularyFile : name;
}

}  // namespace

void Architecture::Register(OptionSet& options) {
  options.Add("tower", &tower, "The policy model that reads the board; it is copied, and frozen");
  options.Add("vocabulary", &vocabulary,
              "The folder that commentary-prepare wrote, or a SentencePiece model; it is copied");
  decoder.Register(options);
}

std::vector<std::string> Architecture::Inputs() const {
  return {tower, VocabularyFile(vocabulary)};
}

Model NewModel(const Architecture& architecture, uint64_t seed) {
  if (architecture.tower.empty() || architecture.vocabulary.empty()) {
    FailUsage("--kind=commentary needs --tower=POLICY-MODEL and --vocabulary=PREPARED-FOLDER");
  }
  DecoderShape shape = architecture.decoder;
  shape.Check();
  const Model tower = ReadModel(architecture.tower);
  shape.memory_width = ChannelsOf(tower);
  Input input(VocabularyFile(architecture.vocabulary));
  std::string vocabulary = input.ReadAll();
  shape.vocabulary = Vocabulary(vocabulary, input.name()).size();

  Model model = Model::Zeros(HeaderOf(shape), LayoutOf(shape));
  shape.Initialise(model, seed);
  std::string tower_file;
  Output output(&tower_file);
  WriteModel(tower, output);
  Embed(kTowerTensor, std::move(tower_file), model);
  Embed(kVocabularyTensor, std::move(vocabulary), model);
  return model;
}

Commentator::Commentator(const Model& model)
    : shape(ShapeOf(model)),
      tower(TowerOf(model)),
      vocabulary(Embedded(model, kVocabularyTensor), model.source) {
  if (shape.memory_width != ChannelsOf(tower) || shape.vocabulary != vocabulary.size()) {
    Fail("{}: expected a tower of {} channels and a vocabulary of {} pieces, found {} and {}",
         model.source, shape.memory_width, shape.vocabulary, ChannelsOf(tower), vocabulary.size());
  }
  for (const char* name : {kTowerTensor, kVocabularyTensor}) {
    const std::string& bytes = Embedded(model, name);
    fingerprint = HashBytes(bytes.data(), bytes.size(), fingerprint);
  }
}

Layout Commentator::layout() const { return LayoutOf(shape); }

}  // namespace hone::commentary
