#include "io/tf_example.h"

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
enum ListType : uint32_t { kBytesList = 1, kInt64List = 3 };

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

}  // namespace

void ExampleWriter::Add(std::string_view name, std::span<const int64_t> values) {
  AddList(features_, name, kInt64List,
          [&](pbf_writer& list) { list.add_packed_int64(kValues, values.begin(), values.end()); });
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

void ReadFeature(std::string_view example, std::string_view name, std::vector<int64_t>& values) {
  ForEachList(example, name, kInt64List, [&](data_view bytes) {
    // A writer may pack numbers or not.
    for (pbf_reader list(bytes); list.next(kValues);) {
      if (list.has_wire_type(pbf_wire_type::length_delimited)) {
        for (const int64_t value : list.get_packed_int64()) values.push_back(value);
      } else if (list.has_wire_type(pbf_wire_type::varint)) {
        values.push_back(list.get_int64());
      } else {
        list.skip();
      }
    }
  });
}

void ReadFeature(std::string_view example, std::string_view name,
                 std::vector<std::string>& values) {
  ForEachList(example, name, kBytesList, [&](data_view list) {
    ForEachMessage(list, kValues, [&](data_view value) { values.push_back(value.to_string()); });
  });
}

}  // namespace hone
