#include "io/tf_example.h"

#include <memory>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"

namespace hone {
namespace {

using protozero::data_view;
using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

// Field numbers, from TensorFlow's example.proto and feature.proto.
enum Field : uint32_t { kFeatures = 1, kEntry = 1, kName = 1, kFeature = 2, kValues = 1 };
enum ListType : uint32_t { kBytesList = 1, kFloatList = 2, kInt64List = 3 };

void AddList(std::string& features, std::string_view name, ListType type, const auto& fill) {
  pbf_writer entries(features);
  pbf_writer entry(entries, kEntry);
  entry.add_string(kName, name.data(), name.size());
  pbf_writer feature(entry, kFeature);
  pbf_writer list(feature, type);
  fill(list);
}

void ForEachMessage(data_view bytes, uint32_t field, const auto& visit) {
  pbf_reader message(bytes);
  while (message.next(field, pbf_wire_type::length_delimited)) visit(message.get_view());
}

void ForEachList(std::string_view example, std::string_view name, ListType type,
                 const auto& visit) {
  const auto read_entry = [&](data_view entry) {
    std::string_view found;
    ForEachMessage(entry, kName, [&](data_view text) { found = {text.data(), text.size()}; });
    if (found != name) return;
    ForEachMessage(entry, kFeature,
                   [&](data_view feature) { ForEachMessage(feature, type, visit); });
  };
  try {
    ForEachMessage({example.data(), example.size()}, kFeatures,
                   [&](data_view features) { ForEachMessage(features, kEntry, read_entry); });
  } catch (const protozero::exception& error) {
    Fail("expected a tf.train.Example, found a damaged protocol buffer ({})", error.what());
  }
}

// A writer may pack numbers or not; each of these takes one field of a list.
void ReadNumbers(pbf_reader& list, std::vector<float>& values) {
  if (list.has_wire_type(pbf_wire_type::length_delimited)) {
    for (const float value : list.get_packed_float()) values.push_back(value);
  } else if (list.has_wire_type(pbf_wire_type::fixed32)) {
    values.push_back(list.get_float());
  } else {
    list.skip();
  }
}

void ReadNumbers(pbf_reader& list, std::vector<int64_t>& values) {
  if (list.has_wire_type(pbf_wire_type::length_delimited)) {
    const data_view bytes = list.get_view();
    for (const char *next = bytes.data(), *end = next + bytes.size(); next != end;) {
      values.push_back(protozero::decode_varint(&next, end));
    }
  } else if (list.has_wire_type(pbf_wire_type::varint)) {
    values.push_back(list.get_int64());
  } else {
    list.skip();
  }
}

void ReadNumberList(std::string_view example, std::string_view name, ListType type, auto& values) {
  ForEachList(example, name, type, [&](data_view bytes) {
    for (pbf_reader list(bytes); list.next(kValues);) ReadNumbers(list, values);
  });
}

}  // namespace

void ExampleWriter::Add(std::string_view name, std::span<const float> values) {
  AddList(features_, name, kFloatList,
          [&](pbf_writer& list) { list.add_packed_float(kValues, values.begin(), values.end()); });
}

void ExampleWriter::Add(std::string_view name, std::span<const int64_t> values) {
  // Not add_packed_int64, which appends byte by byte.
  const auto bytes =
      std::make_unique_for_overwrite<char[]>(values.size() * protozero::max_varint_length);
  size_t size = 0;
  for (const int64_t value : values) size += protozero::add_varint_to_buffer(&bytes[size], value);
  AddList(features_, name, kInt64List,
          [&](pbf_writer& list) { list.add_bytes(kValues, bytes.get(), size); });
}

void ExampleWriter::Add(std::string_view name, std::span<const std::string> values) {
  AddList(features_, name, kBytesList, [&](pbf_writer& list) {
    for (const std::string& value : values) list.add_bytes(kValues, value);
  });
}

std::string ExampleWriter::bytes() const {
  std::string example;
  pbf_writer(example).add_message(kFeatures, features_);
  return example;
}

void ReadFeature(std::string_view example, std::string_view name, std::vector<float>& values) {
  ReadNumberList(example, name, kFloatList, values);
}

void ReadFeature(std::string_view example, std::string_view name, std::vector<int64_t>& values) {
  ReadNumberList(example, name, kInt64List, values);
}

void ReadFeature(std::string_view example, std::string_view name,
                 std::vector<std::string>& values) {
  ForEachList(example, name, kBytesList, [&](data_view list) {
    ForEachMessage(list, kValues, [&](data_view value) { values.push_back(value.to_string()); });
  });
}

}  // namespace hone
