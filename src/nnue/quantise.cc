#include "nnue/quantise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/log.h"

namespace hone::nnue {
namespace {

// Imported weights lie this part of a step further from zero than their integers. Otherwise the
// rounding of a float could leave them just short, and truncation would take a whole step off.
constexpr double kTruncationMargin = 1.0 / 128;

template <class Stored>
[[noreturn]] void FailOverflow(const Model& model, const FileArray& array, int64_t row,
                               int64_t column, float weight) {
  using Limits = std::numeric_limits<Stored>;
  const double limit = weight < 0 ? Limits::lowest() : Limits::max();
  Fail(
      "{}: tensor {}{}, element {}: the weight {} times {:g} overflows {}, whose limit is {} (a "
      "weight of {:g}), at offset {} of the net",
      model.source, array.tensor, array.addend.empty() ? "" : " plus " + array.addend,
      array.row_starts[row] + column * array.column_step, weight, array.scale, NameOf(array.type),
      limit, limit / array.scale, array.OffsetOf(row, column));
}

template <class Stored, class Round>
void QuantiseArray(const Model& model, const FileArray& array, const Round& round, char* file) {
  using Limits = std::numeric_limits<Stored>;
  const std::span<const float> own = model[array.tensor];
  const auto shared = array.addend.empty() ? std::span<const float>() : model[array.addend];
  for (int64_t row = 0; row < array.rows(); ++row) {
    char* const bytes = file + array.OffsetOf(row);
    const size_t start = array.row_starts[row];
    const float* const addends = shared.empty() ? nullptr : &shared[start % shared.size()];
    for (int64_t column = 0; column < array.columns; ++column) {
      const int64_t step = column * array.column_step;
      const float weight = addends ? own[start + step] + addends[step] : own[start + step];
      // The range is checked after rounding, so a weight that sits on its clamp always fits.
      const double scaled = Limits::is_integer ? round(weight * array.scale) : weight;
      const bool fits = scaled >= Limits::lowest() && scaled <= Limits::max();
      if (!fits) FailOverflow<Stored>(model, array, row, column, weight);
      const auto stored = static_cast<Stored>(scaled);
      std::memcpy(bytes + column * sizeof stored, &stored, sizeof stored);
    }
  }
}

// Moves the middle of each weight's range over the buckets into the part that they share. No other
// split keeps more weights within +-limit.
void SplitEvenly(std::span<float> own, std::span<float> shared, float limit) {
  for (size_t i = 0; i < shared.size(); ++i) {
    float lowest = own[i];
    float highest = own[i];
    for (size_t j = i; j < own.size(); j += shared.size()) {
      lowest = std::min(lowest, own[j]);
      highest = std::max(highest, own[j]);
    }
    shared[i] = std::clamp((lowest + highest) / 2, -limit, limit);
    for (size_t j = i; j < own.size(); j += shared.size()) own[j] -= shared[i];
  }
}

void FitToClamps(const FileArray& array, const Architecture& net, Model& model) {
  const Layout layout = net.MakeLayout();
  const std::span<float> weights = model[array.tensor];
  const bool has_shared_matrix = array.addend.ends_with("shared_weight");
  const float limit = has_shared_matrix ? net.release().WeightLimit(0) : layout[array.tensor].clamp;
  if (std::isinf(limit)) return;
  const bool is_split = !array.addend.empty() && !has_shared_matrix;
  if (is_split) SplitEvenly(weights, model[array.addend], layout[array.addend].clamp);

  // A clamp that moves a weight by less than half a step leaves its integer as it is.
  const double harmless = limit + (array.type == ElementType::kFloat32 ? 0 : 0.5 / array.scale);
  int64_t damaged = 0;
  float largest = 0;
  for (const float weight : weights) {
    damaged += std::abs(weight) > harmless;
    largest = std::max(largest, std::abs(weight));
  }
  if (damaged == 0) return;
  Warn("{}: {} weights of {} reach up to {:.4g}, and training will clamp them to {:.4g}{}",
       model.source, damaged, array.tensor, largest, limit,
       is_split ? "; with --factorizer=false the clamp is twice as wide" : "");
}

void WarnUnlessReproduced(const EngineNet& net, const Model& model) {
  const std::string again = Quantise(model, net.architecture, net.layout, Rounding::kNearest);
  const std::string_view original(net.bytes.data(), net.layout.arrays.back().end());
  if (again.starts_with(original)) return;
  const uint64_t offset = std::ranges::mismatch(original, again).in1 - original.begin();
  Warn("{}, offset {}: a float32 model cannot hold {} exactly, so an export will differ there",
       net.source, offset, net.layout.NameAt(offset));
}

}  // namespace

std::string Quantise(const Model& model, const Architecture& net, const FileLayout& layout,
                     Rounding rounding) {
  model.CheckFits(net.MakeLayout());
  const bool ties_to_even = net.is_stockfish();
  const auto round = [=](double value) {
    if (rounding == Rounding::kTruncate) return std::trunc(value);
    return ties_to_even ? std::nearbyint(value) : std::round(value);
  };
  std::string file(layout.size, '\0');
  for (const FileMarker& marker : layout.markers) {
    std::ranges::copy(marker.bytes, file.data() + marker.offset);
  }
  for (const FileArray& array : layout.arrays) {
    WithElementType(array.type, [&]<class Stored>(Stored) {
      QuantiseArray<Stored>(model, array, round, file.data());
    });
  }
  return file;
}

Model Dequantise(const EngineNet& net) {
  const Layout layout = net.architecture.MakeLayout();
  Model model = Model::Zeros(net.architecture.ToHeader(), layout);
  model.source = net.source;
  const double margin = net.architecture.is_stockfish() ? 0 : kTruncationMargin;
  std::map<std::string, const FileArray*> by_tensor;
  for (const FileArray& array : net.layout.arrays) {
    by_tensor[array.tensor] = &array;
    const std::span<float> weights = model[array.tensor];
    ForEachStored(array, net.bytes, [&]<class Stored>(int64_t element, Stored stored) {
      if constexpr (std::is_integral_v<Stored>) {
        weights[element] = (stored + margin * ((stored > 0) - (stored < 0))) / array.scale;
      } else {
        weights[element] = stored;
      }
    });
  }
  for (const auto& [tensor, array] : by_tensor) FitToClamps(*array, net.architecture, model);
  WarnUnlessReproduced(net, model);
  return model;
}

}  // namespace hone::nnue
