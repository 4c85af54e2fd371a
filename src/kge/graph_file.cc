#include "kge/graph_file.h"

#include <algorithm>
#include <cstring>

#include "io/input.h"
#include "nnet/model.h"

namespace hone::kge {
namespace {

constexpr const char* kVersionKey = "hone.graph.version";
constexpr const char* kVersion = "1";
constexpr std::string_view kPrefix = "graph.";

std::string TensorName(std::string_view part) { return std::string(kPrefix).append(part); }

// Each name ends in a zero byte.
Tensor PackNames(std::string_view part, const std::vector<std::string>& names) {
  std::string bytes;
  for (const std::string& name : names) bytes.append(name).push_back('\0');
  return {{TensorName(part), {std::ssize(bytes)}, "U8"}, std::move(bytes)};
}

template <class T>
std::string BytesOf(const T* values, size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

std::vector<Tensor> Pack(const Graph& graph) {
  std::vector<Tensor> tensors;
  tensors.push_back(PackNames("entities", graph.entities));
  tensors.push_back(PackNames("relations", graph.relations));
  for (const GraphSplit split : kSplits) {
    const std::vector<Triple>& triples = graph[split];
    tensors.push_back({{TensorName(SplitName(split)), {std::ssize(triples), 3}, "I32"},
                       BytesOf(triples.data(), triples.size())});
  }
  if (graph.split_seed) {
    tensors.push_back({{TensorName("split-seed"), {1}, "I64"}, BytesOf(&*graph.split_seed, 1)});
  }
  return tensors;
}

class Unpacker {
 public:
  Unpacker(const std::vector<Tensor>& tensors, const std::string& source)
      : tensors_(tensors), source_(source) {}

  Graph Unpack() const {
    Graph graph;
    graph.entities = Names("entities");
    graph.relations = Names("relations");
    for (const GraphSplit split : kSplits) {
      graph[split] = Values<Triple>(SplitName(split), "I32");
      CheckIds(graph, split);
    }
    if (Find("split-seed") != nullptr) {
      for (const uint64_t seed : Values<uint64_t>("split-seed", "I64")) graph.split_seed = seed;
    }
    return graph;
  }

 private:
  const Tensor* Find(std::string_view part) const {
    const auto found = std::ranges::find(tensors_, TensorName(part), &Tensor::name);
    return found == tensors_.end() ? nullptr : &*found;
  }

  template <class T>
  std::vector<T> Values(std::string_view part, std::string_view dtype) const {
    const Tensor* tensor = Find(part);
    if (tensor == nullptr || tensor->dtype != dtype || tensor->bytes.size() % sizeof(T) != 0) {
      Fail("{}: expected a prepared graph or a trained graph model, with {} tensor {}; found {}",
           source_, dtype, TensorName(part),
           tensor == nullptr ? "none" : FormatShape(tensor->shape) + " " + tensor->dtype);
    }
    std::vector<T> values(tensor->bytes.size() / sizeof(T));
    std::ranges::copy(tensor->bytes, reinterpret_cast<char*>(values.data()));
    return values;
  }

  std::vector<std::string> Names(std::string_view part) const {
    const std::vector<char> bytes = Values<char>(part, "U8");
    std::vector<std::string> names;
    for (auto begin = bytes.begin(); begin != bytes.end();) {
      const auto end = std::find(begin, bytes.end(), '\0');
      if (end == bytes.end()) Fail("{}: tensor {} ends within a name", source_, TensorName(part));
      names.emplace_back(begin, end);
      begin = end + 1;
    }
    return names;
  }

  void CheckIds(const Graph& graph, GraphSplit split) const {
    for (const Triple& triple : graph[split]) {
      for (const Slot slot : kSlots) {
        if (triple[slot] >= 0 && triple[slot] < std::ssize(graph.NamesIn(slot))) continue;
        Fail("{}: tensor {}, row {}: expected an id below {}, found {}", source_,
             TensorName(SplitName(split)), &triple - graph[split].data(),
             graph.NamesIn(slot).size(), triple[slot]);
      }
    }
  }

  const std::vector<Tensor>& tensors_;
  const std::string& source_;
};

}  // namespace

void CheckMayHoldGraph(const std::string& name) {
  if (!WouldReplaceData(name)) return;
  Input input(name);
  if (input.Peek().find(kVersionKey) == std::string_view::npos) {
    Fail("{} is not a prepared graph, so it will not be replaced; the output comes last", name);
  }
}

void WritePreparedGraph(const Graph& graph, Output& output) {
  const std::vector<Tensor> tensors = Pack(graph);
  std::vector<TensorView> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &Tensor::view);
  WriteSafetensors(output, {{kVersionKey, kVersion}}, std::move(views));
  output.Commit();
}

bool StartsLikeSafetensors(Input& input) {
  // The upper half of the header's length, then the header.
  constexpr std::string_view kMark("\0\0\0\0{", 5);
  const std::string_view start = input.Peek();
  return start.size() > sizeof(uint32_t) && start.substr(sizeof(uint32_t)).starts_with(kMark);
}

Graph ReadPreparedGraph(Input& input) {
  SafetensorsReader reader(input);
  const auto version = reader.metadata().find(kVersionKey);
  if (version == reader.metadata().end()) {
    ModelHeader::FromMetadata(reader.metadata(), input.name());
  } else if (version->second != kVersion) {
    Fail("{}: expected graph format {}, found {}; a newer release wrote it", input.name(), kVersion,
         Excerpt(version->second));
  }
  std::vector<Tensor> tensors;
  while (!reader.AtEnd()) {
    Tensor tensor = reader.Next();
    if (tensor.name.starts_with(kPrefix)) tensors.push_back(std::move(tensor));
  }
  return Unpacker(tensors, input.name()).Unpack();
}

void AttachGraph(const Graph& graph, Model& model) {
  std::erase_if(model.tensors,
                [](const Tensor& tensor) { return tensor.name.starts_with(kPrefix); });
  for (Tensor& tensor : Pack(graph)) model.tensors.push_back(std::move(tensor));
}

Graph AttachedGraph(const Model& model) { return Unpacker(model.tensors, model.source).Unpack(); }

}  // namespace hone::kge
