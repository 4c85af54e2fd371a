#include "nnue/bullet_file.h"

#include <cmath>

namespace hone::nnue {
namespace {

constexpr uint64_t kAlignment = 64;

std::string Padding(size_t length) {
  std::string letters;
  while (letters.size() < length) letters += "bullet";
  return letters.substr(0, length);
}

void AddDense(FileLayout& layout, const Architecture& net, const Architecture::Dense& layer,
              bool is_first, bool transpose) {
  const int outputs = net.output_buckets * layer.outputs;
  FileArray weight = {
      .tensor = layer.name + ".weight",
      .row_starts = transpose ? EvenlySpaced(outputs, layer.inputs) : EvenlySpaced(layer.inputs, 1),
      .columns = transpose ? layer.inputs : outputs,
      .column_step = transpose ? 1 : layer.inputs};
  FileArray bias = {.tensor = layer.name + ".bias", .columns = outputs};
  if (is_first) {
    weight.type = net.hidden.empty() ? ElementType::kInt16 : ElementType::kInt8;
    weight.scale = net.qb;
  }
  if (net.hidden.empty()) {
    bias.type = ElementType::kInt16;
    bias.scale = net.qa * net.qb;
  }
  layout.AddArray(std::move(weight));
  layout.AddArray(std::move(bias));
}

void CheckFloats(const EngineNet& net) {
  for (const FileArray& array : net.layout.arrays) {
    if (array.type != ElementType::kFloat32) continue;
    int64_t column = 0;
    ForEachStored(array, net.bytes, [&](int64_t, float value) {
      if (!std::isfinite(value)) {
        Fail("{}, offset {}: expected a finite weight of {}, found {}", net.source,
             array.OffsetOf(0, column), array.tensor, value);
      }
      ++column;
    });
  }
}

}  // namespace

FileLayout BulletLayout(const Architecture& net, bool transpose) {
  FileLayout layout;
  const double qa = net.qa;
  layout.AddArray({.tensor = "features.weight",
                   .addend = net.factorizer ? "features.factor" : "",
                   .type = ElementType::kInt16,
                   .scale = qa,
                   .row_starts = EvenlySpaced(kBankRows * net.king_bucket_count(), net.width),
                   .columns = net.width});
  layout.AddArray(
      {.tensor = "features.bias", .type = ElementType::kInt16, .scale = qa, .columns = net.width});
  const std::vector<Architecture::Dense> layers = net.DenseLayers();
  for (const Architecture::Dense& layer : layers) {
    AddDense(layout, net, layer, &layer == &layers.front(), transpose);
  }
  layout.AddMarker("padding", Padding((kAlignment - layout.size % kAlignment) % kAlignment));
  return layout;
}

bool IsBulletFile(const File& file, const FileLayout& layout) {
  const uint64_t size = *file.Size();
  if (size == 0 || size % kAlignment != 0) return false;
  std::string tail(kAlignment, '\0');
  file.ReadAt(size - kAlignment, tail.data(), tail.size());
  // A single letter would match too many other files.
  for (size_t length = 2; length < kAlignment; ++length) {
    if (tail.ends_with(Padding(length))) return true;
  }
  return size == layout.size && tail.ends_with(layout.markers.back().bytes);
}

EngineNet ReadBulletFile(const File& file, const Architecture& net, bool transpose) {
  EngineNet read{net, BulletLayout(net, transpose), {}, {}, file.name()};
  const FileMarker& padding = read.layout.markers.back();
  const uint64_t size = *file.Size();
  if (size != read.layout.size && size != padding.offset) {
    Fail(
        "{}, offset {}: expected {} bytes for this architecture, found {}; the file is damaged, "
        "or the options are not those of its net",
        file.name(), std::min(size, read.layout.size), read.layout.size, size);
  }
  read.bytes.resize(size);
  file.ReadAt(0, read.bytes.data(), size);
  const std::string_view tail = std::string_view(read.bytes).substr(padding.offset);
  if (tail != padding.bytes && tail.find_first_not_of('\0') != std::string_view::npos) {
    Fail("{}, offset {}: expected padding after the last array of this architecture, found {}",
         file.name(), padding.offset, Excerpt(tail));
  }
  CheckFloats(read);
  return read;
}

}  // namespace hone::nnue
