#include "io/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/fault_in.h"
#include "base/hash.h"
#include "base/round_up.h"
#include "base/text.h"
#include "io/input.h"
#include "io/output.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.
// Searches by name are linear.
constexpr size_t kMostEntries = 100'000;
constexpr double kMostElements = 0x1p48;
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kChecksumKey = "checksum";

int ElementBytes(const std::string& dtype) {
  static const std::map<std::string, int> kBytes = {
      {"F64", 8}, {"I64", 8}, {"U64", 8},  {"F32", 4}, {"I32", 4}, {"U32", 4}, {"F16", 2},
      {"I16", 2}, {"U16", 2}, {"BF16", 2}, {"I8", 1},  {"U8", 1},  {"BOOL", 1}};
  const auto found = kBytes.find(dtype);
  if (found == kBytes.end()) Fail("unknown element type {}", Excerpt(dtype));
  return found->second;
}

uint64_t ByteCount(const TensorInfo& tensor) {
  return ElementCount(tensor.shape) * ElementBytes(tensor.dtype);
}

// A sum, so that a program that saves the same tensors in another order keeps it right.
uint64_t ChecksumTerm(const TensorView& tensor) {
  return HashBytes(tensor.data, ByteCount(tensor),
                   HashBytes(tensor.name.data(), tensor.name.size()));
}

std::string FormatChecksum(uint64_t checksum) { return fmt::format("{:016x}", checksum); }

// Takes each entry away from the parser, which would search all the earlier ones after each.
std::map<std::string, Json> ParseEntries(const std::string& header) {
  using enum Json::parse_event_t;
  std::map<std::string, Json> entries;
  std::string name;
  const auto take = [&](int depth, Json::parse_event_t event, Json& parsed) {
    const bool opens = event == object_start || event == array_start;
    if (opens && depth > (event == object_start ? 1 : 2)) Fail("it is nested too deeply");
    if (depth <= 1 && (event == value || event == array_start)) Fail("expected a JSON object");
    if (depth != 1 || opens) return true;
    if (event == key) {
      name = parsed;
      if (entries.contains(name)) Fail("{} stands twice", Excerpt(name));
      return true;
    }
    entries[name] = std::move(parsed);
    if (entries.size() > kMostEntries) Fail("expected at most {} entries", kMostEntries);
    return false;
  };
  std::ignore = Json::parse(header, take);
  return entries;
}

}  // namespace

int64_t ElementCount(const Shape& shape) {
  double count = 1;
  for (const int64_t length : shape) {
    count *= static_cast<double>(length);
    if (length < 0 || count > kMostElements) Fail("impossible shape {}", FormatShape(shape));
  }
  return static_cast<int64_t>(count);
}

std::string FormatShape(const Shape& shape) {
  return shape.empty() ? "1" : fmt::to_string(fmt::join(shape, "x"));
}

Tensor Tensor::Zeros(std::string name, Shape shape) {
  Tensor tensor{{std::move(name), std::move(shape)}, {}};
  ResizeOnAllThreads(tensor.bytes, ByteCount(tensor));
  return tensor;
}

std::span<const float> Tensor::floats() const {
  if (dtype != "F32") Fail("tensor {}: expected F32, found {}", Excerpt(name), dtype);
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

std::span<float> Tensor::floats() {
  const std::span<const float> values = std::as_const(*this).floats();
  return {const_cast<float*>(values.data()), values.size()};
}

void WriteSafetensors(Output& output, Metadata metadata, std::vector<TensorView> tensors) {
  // With the widest elements first, every tensor is aligned.
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const TensorView& tensor) { return ElementBytes(tensor.dtype); });
  Json entries;
  uint64_t offset = 0;
  uint64_t checksum = 0;
  for (const TensorView& tensor : tensors) {
    const uint64_t end = offset + ByteCount(tensor);
    entries[tensor.name] = {
        {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
    checksum += ChecksumTerm(tensor);
  }
  metadata[kChecksumKey] = FormatChecksum(checksum);
  entries[kMetadataKey] = metadata;
  std::string header = entries.dump(-1, ' ', false, Json::error_handler_t::replace);
  header.resize(RoundUp(header.size(), 8), ' ');
  const uint64_t length = header.size();
  output.Write(&length, sizeof length);
  output.Write(header);
  for (const TensorView& tensor : tensors) output.Write(tensor.data, ByteCount(tensor));
}

SafetensorsReader::SafetensorsReader(Input& input) : input_(input) {
  uint64_t length = 0;
  input.ReadExactly(&length, sizeof length, "a safetensors header");
  if (length > kLongestHeader) {
    Fail("{}, offset 0: expected a safetensors file, found bytes {}", input.name(),
         Excerpt({reinterpret_cast<const char*>(&length), sizeof length}));
  }
  const std::string header = input.ReadUpTo(length);
  try {
    if (header.size() < length) Fail("the file ends after {} of {} bytes", header.size(), length);
    ParseHeader(header);
  } catch (const std::exception& error) {
    Fail("{}, offset 8: bad safetensors header: {}", input.name(), error.what());
  }
  if (AtEnd()) CheckEnd();
}

void SafetensorsReader::ParseHeader(const std::string& header) {
  std::multimap<std::pair<uint64_t, uint64_t>, TensorInfo> by_range;
  for (const auto& [name, entry] : ParseEntries(header)) {
    if (name == kMetadataKey) {
      metadata_ = entry.get<Metadata>();
    } else {
      by_range.emplace(entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>(),
                       TensorInfo{name, entry.at("shape").get<Shape>(), entry.at("dtype")});
    }
  }
  uint64_t offset = 0;
  for (const auto& [range, tensor] : by_range) {
    const uint64_t end = offset + ByteCount(tensor);
    if (range != std::pair(offset, end)) {
      Fail("expected tensor {} at bytes {} to {}, found {} to {}", Excerpt(tensor.name), offset,
           end, range.first, range.second);
    }
    offset = end;
    tensors_.push_back(tensor);
  }
}

Tensor SafetensorsReader::Next() {
  const TensorInfo& info = tensors_.at(next_++);
  const uint64_t start = input_.offset();
  Tensor tensor{info, input_.ReadUpTo(ByteCount(info))};
  if (tensor.bytes.size() < ByteCount(info)) {
    Fail("{}, offset {}: expected {} bytes of tensor {}, found the end of the file after {}",
         input_.name(), start, ByteCount(info), Excerpt(info.name), tensor.bytes.size());
  }
  checksum_ += ChecksumTerm(tensor.view());
  if (AtEnd()) CheckEnd();
  return tensor;
}

void SafetensorsReader::CheckEnd() {
  if (!input_.AtEnd()) {
    Fail("{}, offset {}: expected the end of the file, found more", input_.name(), input_.offset());
  }
  const auto stored = metadata_.find(kChecksumKey);
  if (stored != metadata_.end() && stored->second != FormatChecksum(checksum_)) {
    Fail(
        "{}, before offset {}: the data is damaged: expected checksum {}, found {} (a program "
        "that changes the tensors must drop `checksum` from the metadata)",
        input_.name(), input_.offset(), Excerpt(stored->second), FormatChecksum(checksum_));
  }
}

}  // namespace hone
