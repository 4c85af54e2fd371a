#include "nnet/model_summary.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// Text from a file must not break the report's lines.
std::string OneLine(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](unsigned char byte) { return byte >= ' '; });
  return is_plain ? text : Excerpt(text);
}

// Weights that are not finite are counted rather than refused, since this is how one finds them.
std::string Statistics(std::span<const float> values) {
  float lowest = INFINITY;
  float highest = -INFINITY;
  double sum = 0;
  size_t finite = 0;
  size_t zeros = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    sum += value;
    zeros += value == 0;
    ++finite;
  }
  std::string text;
  if (finite > 0) {
    const double mean = sum / finite;
    double squares = 0;
    for (const float value : values) {
      if (std::isfinite(value)) squares += (value - mean) * (value - mean);
    }
    text = fmt::format(" min={:.6g} max={:.6g} mean={:.6g} stddev={:.6g} zeros={}", lowest, highest,
                       mean, std::sqrt(squares / finite), zeros);
  }
  if (finite < values.size()) text += fmt::format(" not-finite={}", values.size() - finite);
  return text;
}

}  // namespace

Facts SummarizeModel(ModelReader& reader, FunctionRef<Facts(const Tensor& outline)> describe) {
  const ModelHeader& header = reader.header();
  int64_t parameters = 0;
  for (const TensorInfo& tensor : reader.tensors()) {
    if (tensor.dtype == "F32") parameters += ElementCount(tensor.shape);
  }

  Facts overview = {{"parameters", std::to_string(parameters)}};
  Facts lines;
  const auto add = [&](const std::string& key, const std::string& value) {
    if (!value.empty()) lines.emplace_back(OneLine(key), OneLine(value));
  };
  add("kind", header.kind);
  const size_t overview_place = lines.size();
  add("tensors", std::to_string(reader.tensors().size()));
  for (const auto& [key, value] : header.architecture) add("architecture." + key, value);
  for (const auto& [key, value] : header.notes) add("note." + key, value);
  while (!reader.AtEnd()) {
    const Tensor tensor = reader.Next();
    if (tensor.name == kOutlineName) overview = describe(tensor);
    add("tensor." + tensor.name,
        fmt::format("shape={} type={}{}", FormatShape(tensor.shape), tensor.dtype,
                    tensor.dtype == "F32" ? Statistics(tensor.floats()) : ""));
  }
  lines.insert(lines.begin() + overview_place, overview.begin(), overview.end());
  return lines;
}

}  // namespace hone
