#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "io/kaldi_names.h"
#include "kaldi/example.h"

namespace hone::kaldi {
namespace {

// In binary an index is a signed byte: a small step in t from the one before, or this mark and
// then the whole index.
constexpr int8_t kWholeIndex = 127;
constexpr int kLargestStep = 124;
constexpr float kWeightLevels = 255;
constexpr std::string_view kLatticeToken = "<DenLat>";

Index ReadWholeIndex(KaldiReader& reader) { return {reader.Int(), reader.Int(), reader.Int()}; }

// Takes as many small steps as come next in the input's buffer, up to the end of `indexes`.
size_t TakeSteps(Input& input, Index last, std::span<Index> indexes) {
  const std::string_view bytes = input.Peek().substr(0, indexes.size());
  size_t count = 0;
  for (; count < bytes.size() && std::abs(int8_t(bytes[count])) <= kLargestStep; ++count) {
    last.t += static_cast<uint32_t>(int8_t(bytes[count]));
    indexes[count] = last;
  }
  input.Skip(count);
  return count;
}

std::vector<Index> ReadIndexes(KaldiReader& reader) {
  constexpr size_t kFirstPiece = 1 << 16;
  reader.Expect("<I1V>");
  const size_t count = reader.Count();
  std::vector<Index> indexes;
  for (size_t done = 0; done < count;) {
    if (done == indexes.size()) indexes.resize(std::min(count, std::max(2 * done, kFirstPiece)));
    if (!reader.binary()) {
      reader.Expect("<I1>");
    } else if (reader.input().Peek().starts_with(kWholeIndex)) {
      reader.input().Skip(1);
    } else {
      const Index last = done > 0 ? indexes[done - 1] : Index();
      const size_t steps = TakeSteps(reader.input(), last, std::span(indexes).subspan(done));
      if (steps == 0) reader.FailExpecting("an index");
      done += steps;
      continue;
    }
    indexes[done++] = ReadWholeIndex(reader);
  }
  return indexes;
}

void WriteIndexes(KaldiWriter& writer, const std::vector<Index>& indexes) {
  writer.Token("<I1V>");
  writer.Int(indexes.size());
  for (Index last; const Index index : indexes) {
    const int64_t step = int64_t{index.t} - last.t;
    if (writer.binary() && index.n == last.n && index.x == last.x &&
        std::abs(step) <= kLargestStep) {
      writer.Bare(static_cast<int8_t>(step));
    } else {
      writer.binary() ? writer.Bare(kWholeIndex) : writer.Token("<I1>");
      for (const int32_t part : {index.n, index.t, index.x}) writer.Int(part);
    }
    last = index;
  }
}

std::string ReadNodeName(KaldiReader& reader) {
  if (!IsKey(reader.PeekToken())) reader.FailExpecting("the name of a node");
  return reader.Token();
}

NodeValues ReadValues(KaldiReader& reader) {
  reader.Expect("<NnetIo>");
  NodeValues node = {ReadNodeName(reader), ReadIndexes(reader), ReadAnyMatrix(reader)};
  reader.Expect("</NnetIo>");
  return node;
}

void WriteValues(KaldiWriter& writer, const NodeValues& node) {
  writer.Token("<NnetIo>");
  writer.Token(node.name);
  WriteIndexes(writer, node.indexes);
  WriteAnyMatrix(writer, node.matrix);
  writer.Token("</NnetIo>");
}

std::vector<float> ReadWeights(KaldiReader& reader) {
  if (!reader.binary()) return ReadVector(reader);
  const std::vector<uint8_t> bytes = reader.SizedArray<uint8_t>("derivative weights");
  std::vector<float> weights(bytes.size());
  std::ranges::transform(bytes, weights.begin(), [](uint8_t byte) { return byte / kWeightLevels; });
  return weights;
}

void WriteWeights(KaldiWriter& writer, const std::vector<float>& weights) {
  if (!writer.binary()) return WriteVector(writer, weights);
  std::vector<uint8_t> bytes(weights.size());
  std::ranges::transform(weights, bytes.begin(),
                         [](float weight) { return std::floor(kWeightLevels * weight + 0.5f); });
  writer.SizedArray<uint8_t>(bytes);
}

Supervision ReadSupervision(KaldiReader& reader) {
  Supervision output;
  reader.Expect("<NnetDiscriminativeSup>");
  output.name = ReadNodeName(reader);
  output.indexes = ReadIndexes(reader);
  reader.Expect("<DiscriminativeSupervision>");
  reader.Expect("<Weight>");
  output.weight = reader.Real();
  reader.Expect("<NumSequences>");
  output.sequences = reader.Count();
  reader.Expect("<FramesPerSeq>");
  output.frames = reader.Count();
  reader.Expect("<NumAli>");
  output.alignment = reader.Ints();
  // Not Expect, which would take the newline that opens a text lattice if no space came first.
  if (reader.PeekToken() != kLatticeToken) reader.FailExpecting(kLatticeToken);
  reader.input().Skip(kLatticeToken.size());
  reader.PeekText(true);
  output.lattice = ReadLattice(reader);
  if (!SortTopologically(output.lattice)) reader.Fail("expected a lattice, found a cycle in it");
  reader.Expect("</DiscriminativeSupervision>");
  reader.Expect("<DW>");
  output.derivative_weights = ReadWeights(reader);
  reader.Expect("</NnetDiscriminativeSup>");
  return output;
}

void WriteSupervision(KaldiWriter& writer, const Supervision& output) {
  writer.Token("<NnetDiscriminativeSup>");
  writer.Token(output.name);
  WriteIndexes(writer, output.indexes);
  writer.Token("<DiscriminativeSupervision>");
  writer.Token("<Weight>");
  writer.Float(output.weight);
  writer.Token("<NumSequences>");
  writer.Int(output.sequences);
  writer.Token("<FramesPerSeq>");
  writer.Int(output.frames);
  writer.Token("<NumAli>");
  writer.Ints(output.alignment);
  writer.Token(kLatticeToken);
  WriteLattice(writer, output.lattice);
  writer.Token("</DiscriminativeSupervision>");
  writer.Token("<DW>");
  WriteWeights(writer, output.derivative_weights);
  writer.Token("</NnetDiscriminativeSup>");
}

template <class Node>
std::vector<Node> ReadNodes(KaldiReader& reader, std::string_view token,
                            Node (*read)(KaldiReader&)) {
  constexpr int32_t kMostNodes = 1000;
  reader.Expect(token);
  const int32_t count = reader.Int();
  if (count < 1 || count > kMostNodes) {
    reader.Fail(fmt::format("expected 1 to {} after {}, found {}", kMostNodes, token, count));
  }
  std::vector<Node> nodes(count);
  for (Node& node : nodes) node = read(reader);
  return nodes;
}

template <class Node>
void WriteNodes(KaldiWriter& writer, std::string_view token, const std::vector<Node>& nodes,
                void (*write)(KaldiWriter&, const Node&), bool on_lines) {
  writer.Token(token);
  writer.Int(nodes.size());
  for (const Node& node : nodes) {
    if (on_lines) writer.EndLine();
    write(writer, node);
  }
  if (on_lines) writer.EndLine();
}

}  // namespace

Example ReadExample(KaldiReader& reader) {
  Example example;
  example.key = reader.key();
  if (reader.Accept("<Nnet3Eg>")) {
    example.values = ReadNodes(reader, "<NumIo>", ReadValues);
    reader.Expect("</Nnet3Eg>");
  } else if (reader.Accept("<Nnet3DiscriminativeEg>")) {
    example.values = ReadNodes(reader, "<NumInputs>", ReadValues);
    example.supervision = ReadNodes(reader, "<NumOutputs>", ReadSupervision);
    reader.Expect("</Nnet3DiscriminativeEg>");
  } else {
    reader.FailExpecting("an example, <Nnet3Eg> or <Nnet3DiscriminativeEg>");
  }
  try {
    CheckExample(example);
  } catch (const Error& error) {
    reader.Fail(error.what());
  }
  return example;
}

void WriteExample(KaldiWriter& writer, const Example& example) {
  writer.Mark();
  if (example.supervision.empty()) {
    writer.Token("<Nnet3Eg>");
    WriteNodes(writer, "<NumIo>", example.values, WriteValues, false);
    writer.Token("</Nnet3Eg>");
  } else {
    writer.Token("<Nnet3DiscriminativeEg>");
    WriteNodes(writer, "<NumInputs>", example.values, WriteValues, true);
    WriteNodes(writer, "<NumOutputs>", example.supervision, WriteSupervision, true);
    writer.Token("</Nnet3DiscriminativeEg>");
  }
}

}  // namespace hone::kaldi
