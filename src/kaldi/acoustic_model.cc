#include "kaldi/acoustic_model.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/line_fault.h"
#include "base/text.h"
#include "kaldi/node_lines.h"

namespace hone::kaldi {
namespace {

// Of each. Real networks have a few hundred, and some searches by name are linear.
constexpr int kMostNodesOrComponents = 10000;

// Calls `check`, whose errors do not know which file they are about.
auto InFile(const std::string& name, const auto& check) {
  try {
    return check();
  } catch (const Error& error) {
    throw Error(name + ": " + error.what(), error.where());
  }
}

// They are text even in a binary file, and end at a blank line.
std::vector<std::string> ReadNodeLines(KaldiReader& reader) {
  std::vector<std::string> lines;
  for (std::string line; reader.input().ReadLine(line);) {
    if (Trim(line).empty() && !lines.empty()) return lines;
    if (const auto fault = FaultOfLine(line)) reader.Fail(*fault);
    const std::string_view text = Trim(std::string_view(line).substr(0, line.find('#')));
    if (!text.empty()) lines.emplace_back(text);
    if (lines.size() > kMostNodesOrComponents) {
      reader.Fail(fmt::format("expected at most {} nodes, found more", kMostNodesOrComponents));
    }
  }
  reader.Fail("expected a blank line after the nodes, found the end of the file");
}

Network ReadNetwork(KaldiReader& reader, StoredWeights stored) {
  const std::string& file = reader.input().name();
  reader.Expect("<Nnet3>");
  const std::vector<std::string> lines = ReadNodeLines(reader);
  const NodeLines nodes = InFile(file, [&] { return NodeLines(lines); });
  reader.Expect("<NumComponents>");
  const int count = reader.Count();
  if (count > kMostNodesOrComponents) {
    reader.Fail(
        fmt::format("expected at most {} components, found {}", kMostNodesOrComponents, count));
  }
  std::vector<Component> components;
  while (std::ssize(components) < count) components.push_back(ReadComponent(reader, stored));
  reader.Expect("</Nnet3>");
  return InFile(file, [&] { return nodes.Connect(std::move(components)); });
}

void WriteNetwork(KaldiWriter& writer, const Network& network, StoredWeights stored) {
  writer.Token("<Nnet3>");
  writer.output().Write("\n" + Join(FormatNodes(network), "\n") + "\n\n");
  writer.Token("<NumComponents>");
  writer.Int(static_cast<int>(network.components.size()));
  writer.EndLine();
  for (const Component& component : network.components) {
    WriteComponent(writer, component, stored);
    writer.EndLine();
  }
  writer.Token("</Nnet3>");
}

// Reaching the end also checks the command behind a pipe.
void ExpectEnd(KaldiReader& reader) {
  for (std::string line; reader.input().ReadLine(line);) {
    if (Trim(line).empty()) continue;
    reader.Fail(fmt::format("expected the end of the model, found {}", Excerpt(line)));
  }
}

AcousticModel Read(Input& input, StoredWeights stored) {
  const bool is_whole_file = input.offset() == 0;
  const std::string_view start = input.Peek(3);
  input.Skip(start.size() - WithoutByteOrderMark(start).size());
  KaldiReader reader(input);
  AcousticModel model;
  model.binary = reader.binary();
  if (reader.PeekToken() == "<TransitionModel>") model.transitions = TransitionModel::Read(reader);
  model.network = ReadNetwork(reader, stored);
  if (model.transitions) {
    // As in Kaldi, the contexts follow from the network, whatever the file says.
    reader.Expect("<LeftContext>");
    reader.Int();
    reader.Expect("<RightContext>");
    reader.Int();
    reader.Expect("<Priors>");
    model.priors = ReadVector(reader);
  }
  if (is_whole_file) ExpectEnd(reader);
  InFile(input.name(), [&] { CheckAcousticModel(model); });
  return model;
}

void Write(const AcousticModel& model, KaldiWriter writer, StoredWeights stored) {
  writer.Mark();
  if (model.transitions) model.transitions->Write(writer);
  WriteNetwork(writer, model.network, stored);
  if (!model.transitions) return;
  const Context context = model.network.ContextOf();
  writer.Token("<LeftContext>");
  writer.Int(context.left);
  writer.Token("<RightContext>");
  writer.Int(context.right);
  writer.Token("<Priors>");
  WriteVector(writer, model.priors);
}

const Node& RequireNode(const Network& network, std::string_view name, Node::Kind kind) {
  const int place = network.FindNode(name);
  if (place < 0 || network.nodes[place].kind != kind) {
    Fail("expected a model with transitions to have an {0} node named {0}, found none", name);
  }
  return network.nodes[place];
}

}  // namespace

void CheckAcousticModel(const AcousticModel& model) {
  if (!model.transitions) return;
  RequireNode(model.network, "input", Node::Kind::kInput);
  const int width = RequireNode(model.network, "output", Node::Kind::kOutput).dim;
  if (width != model.transitions->pdf_count()) {
    Fail("expected an output for each of the transition model's {} pdfs, found {}",
         model.transitions->pdf_count(), width);
  }
  if (!model.priors.empty() && std::ssize(model.priors) != width) {
    Fail("expected a prior for each of the {} pdfs, found {}", width, model.priors.size());
  }
  const auto bad = std::ranges::find_if_not(
      model.priors, [](float prior) { return prior > 0 && std::isfinite(prior); });
  if (bad != model.priors.end()) {
    Fail("expected the prior of pdf {} to be positive and finite, found {}",
         bad - model.priors.begin(), *bad);
  }
}

AcousticModel ReadAcousticModel(Input& input) { return Read(input, StoredWeights::kValues); }

void WriteAcousticModel(const AcousticModel& model, Output& output) {
  InFile(output.name(), [&] {
    std::ranges::for_each(model.network.components, CheckComponent);
    CheckAcousticModel(model);
  });
  Write(model, KaldiWriter(output, model.binary), StoredWeights::kValues);
  output.CommitDurably();
}

std::string OutlineOf(const AcousticModel& model) {
  std::string outline;
  Output output(&outline);
  Write(model, KaldiWriter(output, true), StoredWeights::kShapes);
  output.Commit();
  return outline;
}

AcousticModel FromOutline(std::string outline, const std::string& name) {
  Input input(name, std::move(outline));
  return Read(input, StoredWeights::kShapes);
}

}  // namespace hone::kaldi
