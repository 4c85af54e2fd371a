#include "tasks/model_file.h"

#include "nnet/model_average.h"
#include "speech/model_tensors.h"

namespace hone {
namespace {

Facts DescribeNnet3(const kaldi::AcousticModel& model) {
  const kaldi::Network& network = model.network;
  Facts facts = {{"format", model.transitions ? "mdl" : "raw"}};
  const auto add = [&](const std::string& key, auto number) {
    facts.emplace_back(key, fmt::format("{}", number));
  };
  add("parameters", network.ParameterCount());
  if (network.FindNode("output") >= 0) {
    const kaldi::Context context = network.ContextOf();
    add("left-context", context.left);
    add("right-context", context.right);
  }
  for (const kaldi::Node& node : network.nodes) {
    if (node.kind == kaldi::Node::Kind::kInput) add("input." + node.name, node.dim);
    if (node.kind == kaldi::Node::Kind::kOutput) add("output." + node.name, node.dim);
  }
  if (model.transitions) {
    add("pdfs", model.transitions->pdf_count());
    add("transition-ids", model.transitions->transition_ids());
    add("phones", model.transitions->phones().size());
    add("priors", model.priors.size());
  }
  add("nodes", network.nodes.size());
  add("components", network.components.size());
  add("learning-rate", fmt::format("{:g}", speech::BaseLearningRate(network)));
  return facts;
}

}  // namespace

Model ReadAnyModel(const std::string& name) { return ReadModel(name, speech::ReadNnet3); }

void WriteAnyModel(const Model& model, Output& output) {
  if (model.header.kind == speech::kKindName) {
    kaldi::WriteAcousticModel(speech::FromTensors(model), output);
  } else {
    WriteModel(model, output);
  }
}

Model AverageAnyModels(const std::vector<std::string>& files, const std::vector<double>& weights) {
  return AverageModels(files, weights, speech::ReadNnet3);
}

Facts SummarizeAnyModel(const std::string& name) {
  ModelReader reader(name, speech::ReadNnet3);
  return SummarizeModel(reader, [&](const Tensor& outline) {
    return DescribeNnet3(kaldi::FromOutline(outline.bytes, reader.name()));
  });
}

}  // namespace hone
