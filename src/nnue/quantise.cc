#include "nnue/quantise.h"

#include <immintrin.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <optional>

#include "base/fault_in.h"
#include "base/log.h"
#include "base/round_up.h"
#include "base/threads.h"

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

// Weights go through the quantiser this many at a time.
constexpr int kLanes = 4;

enum class Direction { kToZero, kTiesToEven, kTiesAway };

inline __m256d Round(__m256d values, Direction direction) {
  if (direction == Direction::kTiesToEven)
    return _mm256_round_pd(values, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  if (direction == Direction::kTiesAway) {
    // With a whole half, the sum's own rounding would carry the number just below a tie over it.
    const __m256d sign = _mm256_and_pd(values, _mm256_set1_pd(-0.0));
    values += _mm256_or_pd(sign, _mm256_set1_pd(0x1.fffffffffffffp-2));
  }
  return _mm256_round_pd(values, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

// Returns the place of the first weight that does not fit, if one does not.
template <class Stored>
std::optional<size_t> QuantiseRow(std::span<const float> weights, double scale, Direction direction,
                                  Stored* numbers) {
  using Limits = std::numeric_limits<Stored>;
  for (size_t first = 0; first < weights.size(); first += kLanes) {
    __m256d scaled = _mm256_cvtps_pd(_mm_loadu_ps(&weights[first]));
    if constexpr (Limits::is_integer) scaled = Round(scaled * scale, direction);
    // The range is checked after rounding, so a weight that sits on its clamp always fits.
    const unsigned fits = _mm256_movemask_pd(std::bit_cast<__m256d>(
        (scaled >= double{Limits::lowest()}) & (scaled <= double{Limits::max()})));
    if (fits != (1 << kLanes) - 1) return first + std::countr_one(fits);
    if constexpr (Limits::is_integer) {
      __m128i packed = _mm256_cvtpd_epi32(scaled);
      if constexpr (sizeof(Stored) <= 2) packed = _mm_packs_epi32(packed, packed);
      if constexpr (sizeof(Stored) == 1) packed = _mm_packs_epi16(packed, packed);
      std::memcpy(numbers + first, &packed, kLanes * sizeof(Stored));
    } else {
      std::copy_n(&weights[first], kLanes, numbers + first);
    }
  }
  return std::nullopt;
}

// Adds up the row's two parts. `weights` keeps the zeros that fill its last lanes.
void LoadRow(const FileArray& array, int64_t row, std::span<const float> own,
             std::span<const float> shared, float* weights) {
  const int64_t start = array.row_starts[row];
  const float* const values = &own[start];
  const float* const addends = shared.empty() ? nullptr : &shared[start % shared.size()];
  int64_t column = 0;
  for (; array.column_step == 1 && column + 8 <= array.columns; column += 8) {
    const __m256 some = _mm256_loadu_ps(values + column);
    _mm256_storeu_ps(weights + column, addends ? some + _mm256_loadu_ps(addends + column) : some);
  }
  for (; column < array.columns; ++column) {
    const int64_t step = column * array.column_step;
    weights[column] = addends ? values[step] + addends[step] : values[step];
  }
}

// Takes a row with its padding, and its offset in the file. Called on many threads.
using RowSink = FunctionRef<void(uint64_t, std::string_view)>;

template <class Stored>
void QuantiseArray(const Model& model, const FileArray& array, Direction direction, RowSink sink) {
  const std::span<const float> own = model[array.tensor];
  const auto shared = array.addend.empty() ? std::span<const float>() : model[array.addend];
  struct Overflow {
    int64_t row;
    size_t column;
    float weight;
  };
  const int64_t rows_per_task = kWeightsPerTask / array.columns + 1;
  std::vector<std::optional<Overflow>> overflows(array.rows() / rows_per_task + 1);
  ParallelFor(std::ssize(overflows), [&](int64_t task) {
    std::vector<float> weights(RoundUp(array.columns, kLanes));
    std::vector<Stored> numbers(weights.size() + array.padding);
    const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()),
                                 (array.columns + array.padding) * sizeof(Stored));
    const int64_t end = std::min(array.rows(), (task + 1) * rows_per_task);
    for (int64_t row = task * rows_per_task; row < end && !overflows[task]; ++row) {
      LoadRow(array, row, own, shared, weights.data());
      if (const auto column = QuantiseRow(weights, array.scale, direction, numbers.data()))
        overflows[task] = {row, *column, weights[*column]};
      sink(array.OffsetOf(row), bytes);
    }
  });
  for (const std::optional<Overflow>& found : overflows) {
    if (found) FailOverflow<Stored>(model, array, found->row, found->column, found->weight);
  }
}

void QuantiseArrays(const Model& model, const Architecture& net, const FileLayout& layout,
                    Rounding rounding, RowSink sink) {
  Direction direction = net.is_stockfish() ? Direction::kTiesToEven : Direction::kTiesAway;
  if (rounding == Rounding::kTruncate) direction = Direction::kToZero;
  for (const FileArray& array : layout.arrays) {
    WithElementType(array.type, [&]<class Stored>(Stored) {
      QuantiseArray<Stored>(model, array, direction, sink);
    });
  }
}

// In a form that g++ vectorises at -O2. No call may read what another writes.
template <class Body>
[[gnu::always_inline]] inline void ForEachIndex(size_t count, const Body& body) {
  const size_t most = count & ~size_t{31};
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (size_t i = 0; i < most; ++i) body(i);
  for (size_t i = most; i < count; ++i) body(i);
}

// Moves the middle of each weight's range over the buckets into the part that they share. No other
// split keeps more weights within +-limit.
void SplitEvenly(std::span<float> own, std::span<float> shared, float limit) {
  // A stretch of each bucket at a time, since one weight of each would share a cache set.
  constexpr size_t kStretch = 1024;
  ParallelFor(DivideUp(shared.size(), kStretch), [&](int64_t task) {
    const size_t first = task * kStretch;
    const size_t count = std::min(kStretch, shared.size() - first);
    std::vector<float> lowest(&own[first], &own[first] + count);
    std::vector<float> highest = lowest;
    for (size_t start = first; start < own.size(); start += shared.size()) {
      ForEachIndex(count, [&](size_t i) {
        const float weight = own[start + i];
        lowest[i] = weight < lowest[i] ? weight : lowest[i];
        highest[i] = weight > highest[i] ? weight : highest[i];
      });
    }
    for (size_t i = 0; i < count; ++i)
      shared[first + i] = std::clamp((lowest[i] + highest[i]) / 2, -limit, limit);
    for (size_t start = first; start < own.size(); start += shared.size())
      ForEachIndex(count, [&](size_t i) { own[start + i] -= shared[first + i]; });
  });
}

int64_t CountBeyond(std::span<const float> weights, double limit) {
  std::atomic<int64_t> total = 0;
  ParallelFor(DivideUp(std::ssize(weights), kWeightsPerTask), [&](int64_t task) {
    const std::span<const float> rest = weights.subspan(task * kWeightsPerTask);
    int64_t count = 0;
    ForEachIndex(std::min<size_t>(rest.size(), kWeightsPerTask),
                 [&](size_t i) { count += std::abs(rest[i]) > limit ? 1 : 0; });
    total += count;
  });
  return total;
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
  const int64_t damaged = CountBeyond(weights, harmless);
  if (damaged == 0) return;
  const float largest = std::max(-std::ranges::min(weights), std::ranges::max(weights));
  Warn("{}: {} weights of {} reach up to {:.4g}, and training will clamp them to {:.4g}{}",
       model.source, damaged, array.tensor, largest, limit,
       is_split ? "; with --factorizer=false the clamp is twice as wide" : "");
}

void WarnUnlessReproduced(const EngineNet& net, const Model& model) {
  std::mutex mutex;
  uint64_t offset = UINT64_MAX;
  const auto compare = [&](uint64_t start, std::string_view row) {
    const std::string_view original = std::string_view(net.bytes).substr(start, row.size());
    if (row == original) return;
    const uint64_t same = std::ranges::mismatch(row, original).in1 - row.begin();
    const std::lock_guard lock(mutex);
    offset = std::min(offset, start + same);
  };
  // A float always holds a number of 16 bits that has not been split.
  FileLayout doubtful = net.layout;
  std::erase_if(doubtful.arrays, [](const FileArray& array) {
    return (array.type == ElementType::kInt8 || array.type == ElementType::kInt16) &&
           array.addend.empty() && array.padding == 0;
  });
  QuantiseArrays(model, net.architecture, doubtful, Rounding::kNearest, compare);
  if (offset == UINT64_MAX) return;
  Warn("{}, offset {}: a float32 model cannot hold {} exactly, so an export will differ there",
       net.source, offset, net.layout.NameAt(offset));
}

}  // namespace

std::string Quantise(const Model& model, const Architecture& net, const FileLayout& layout,
                     Rounding rounding) {
  model.CheckFits(net.MakeLayout());
  std::string file;
  ResizeOnAllThreads(file, layout.size);
  for (const FileMarker& marker : layout.markers) {
    std::ranges::copy(marker.bytes, file.data() + marker.offset);
  }
  QuantiseArrays(model, net, layout, rounding, [&](uint64_t offset, std::string_view row) {
    std::memcpy(&file[offset], row.data(), row.size());
  });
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
    float* const weights = model[array.tensor].data();
    const double scale = array.scale;
    ForEachStoredInParallel(array, net.bytes, [=]<class Stored>(int64_t element, Stored stored) {
      if constexpr (std::is_integral_v<Stored>) {
        weights[element] = (stored + margin * std::clamp<Stored>(stored, -1, 1)) / scale;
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
