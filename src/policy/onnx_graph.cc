#include "policy/onnx_graph.h"

#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "io/output.h"

namespace hone::policy {
namespace {

using protozero::pbf_writer;

// Those of ONNX 1.8, which every current runtime reads.
constexpr int kIrVersion = 7;
constexpr int kOperatorSet = 13;
// Protobuf's limit on a message, less room for the fields around the graph.
constexpr size_t kLargestGraph = (size_t{1} << 31) - 1024;

// Field numbers and enumerations, from onnx.proto.
enum ModelField : uint32_t { kIr = 1, kProducer, kProducerVersion, kGraph = 7, kImport = 8 };
enum GraphField : uint32_t { kNode = 1, kGraphName, kInitializer = 5, kInput = 11, kOutput = 12 };
enum NodeField : uint32_t { kNodeInput = 1, kNodeOutput, kNodeName, kOperator, kAttribute };
enum AttributeField : uint32_t { kAttributeName = 1, kFloat, kInt, kInts = 8, kAttributeType = 20 };
enum TensorField : uint32_t { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
enum ValueField : uint32_t { kValueName = 1, kValueType, kDescription };
enum TensorTypeField : uint32_t { kElementType = 1, kShape };
enum DimensionField : uint32_t { kSize = 1, kSymbol };
constexpr uint32_t kImportVersion = 2;
constexpr uint32_t kTensorType = 1;
constexpr uint32_t kDimension = 1;
enum AttributeType : int32_t { kHoldsFloat = 1, kHoldsInt = 2, kHoldsInts = 7 };
enum DataType : int32_t { kFloat32 = 1, kInt64 = 7 };

void AddValueInfo(std::string& graph, GraphField field, const std::string& name,
                  const OnnxGraph::Integers& sizes, std::string_view description) {
  pbf_writer fields(graph);
  pbf_writer info(fields, field);
  info.add_string(kValueName, name);
  info.add_string(kDescription, description.data(), description.size());
  pbf_writer type(info, kValueType);
  pbf_writer tensor(type, kTensorType);
  tensor.add_int32(kElementType, kFloat32);
  pbf_writer shape(tensor, kShape);
  pbf_writer(shape, kDimension).add_string(kSymbol, "batch");
  for (const int64_t size : sizes) pbf_writer(shape, kDimension).add_int64(kSize, size);
}

// Starts a field whose `size` bytes the caller appends.
void BeginField(std::string& message, uint32_t field, size_t size) {
  const auto wire_type = static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&message, field << 3 | wire_type);
  protozero::add_varint_to_buffer(&message, size);
}

// All but the `size` bytes of its data, which come last.
void BeginInitializer(std::string& graph, const std::string& name, const OnnxGraph::Integers& shape,
                      DataType type, size_t size) {
  std::string head;
  pbf_writer tensor(head);
  for (const int64_t side : shape) tensor.add_int64(kDims, side);
  tensor.add_int32(kDataType, type);
  tensor.add_string(kTensorName, name);
  BeginField(head, kRawData, size);
  BeginField(graph, kInitializer, head.size() + size);
  graph += head;
}

void AddInitializer(std::string& graph, const std::string& name, const OnnxGraph::Integers& shape,
                    DataType type, std::span<const std::byte> bytes) {
  BeginInitializer(graph, name, shape, type, bytes.size());
  graph.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void AddAttribute(pbf_writer& node, const OnnxGraph::Attribute& attribute) {
  pbf_writer fields(node, kAttribute);
  fields.add_string(kAttributeName, attribute.name);
  if (const auto* whole = std::get_if<int64_t>(&attribute.value)) {
    fields.add_int64(kInt, *whole);
    fields.add_enum(kAttributeType, kHoldsInt);
  } else if (const auto* real = std::get_if<float>(&attribute.value)) {
    fields.add_float(kFloat, *real);
    fields.add_enum(kAttributeType, kHoldsFloat);
  } else {
    for (const int64_t item : std::get<OnnxGraph::Integers>(attribute.value)) {
      fields.add_int64(kInts, item);
    }
    fields.add_enum(kAttributeType, kHoldsInts);
  }
}

}  // namespace

std::string OnnxGraph::NewName(const std::string& type) {
  return fmt::format("{}_{}", type, ++names_);
}

std::string OnnxGraph::Input(const std::string& name, const Integers& shape,
                             std::string_view description) {
  AddValueInfo(graph_, kInput, name, shape, description);
  return name;
}

void OnnxGraph::Output(const std::string& name, const std::string& value, const Integers& shape,
                       std::string_view description) {
  AddNode("Identity", {value}, name, {});
  AddValueInfo(graph_, kOutput, name, shape, description);
}

std::string OnnxGraph::Floats(const std::string& name, const Integers& shape,
                              std::span<const float> values) {
  AddInitializer(graph_, name, shape, kFloat32, std::as_bytes(values));
  return name;
}

std::string OnnxGraph::BorrowedFloats(const std::string& name, const Integers& shape,
                                      std::span<const float> values) {
  BeginInitializer(graph_, name, shape, kFloat32, values.size_bytes());
  parts_.push_back({std::exchange(graph_, {}), std::as_bytes(values)});
  return name;
}

std::string OnnxGraph::Indexes(const Integers& values) {
  std::string name = NewName("Indexes");
  AddInitializer(graph_, name, {std::ssize(values)}, kInt64, std::as_bytes(std::span(values)));
  return name;
}

void OnnxGraph::AddNode(const std::string& type, const std::vector<std::string>& inputs,
                        const std::string& output, const std::vector<Attribute>& attributes) {
  pbf_writer fields(graph_);
  pbf_writer node(fields, kNode);
  for (const std::string& input : inputs) node.add_string(kNodeInput, input);
  node.add_string(kNodeOutput, output);
  node.add_string(kNodeName, output);
  node.add_string(kOperator, type);
  for (const Attribute& attribute : attributes) AddAttribute(node, attribute);
}

std::string OnnxGraph::Node(const std::string& type, const std::vector<std::string>& inputs,
                            const std::vector<Attribute>& attributes) {
  std::string output = NewName(type);
  AddNode(type, inputs, output, attributes);
  return output;
}

std::string OnnxGraph::Reshape(const std::string& value, Integers shape) {
  shape.insert(shape.begin(), -1);
  return Node("Reshape", {value, Indexes(shape)});
}

void OnnxGraph::Write(hone::Output& output) const {
  std::string name;
  pbf_writer(name).add_string(kGraphName, "policy");
  size_t size = name.size() + graph_.size();
  for (const Part& part : parts_) size += part.own.size() + part.borrowed.size();
  if (size > kLargestGraph) Fail("an ONNX file cannot hold more than 2 GiB");

  std::string head;
  pbf_writer model(head);
  model.add_int64(kIr, kIrVersion);
  model.add_string(kProducer, "hone");
  model.add_string(kProducerVersion, kVersion.data(), kVersion.size());
  BeginField(head, kGraph, size);
  std::string tail = graph_;
  pbf_writer last_fields(tail);
  pbf_writer(last_fields, kImport).add_int64(kImportVersion, kOperatorSet);

  output.Reserve(size);
  output.Write(head + name);
  for (const Part& part : parts_) {
    output.Write(part.own);
    output.Write(part.borrowed.data(), part.borrowed.size());
  }
  output.Write(tail);
}

}  // namespace hone::policy
