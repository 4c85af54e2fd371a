#pragma once

// Between a model's floats and the numbers in an engine's file.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string>

#include "base/round_up.h"
#include "base/threads.h"
#include "nnue/architecture.h"
#include "nnue/file_layout.h"

namespace hone::nnue {

// A net as an engine loads it.
struct EngineNet {
  Architecture architecture;
  FileLayout layout;
  // The whole file, with nothing compressed.
  std::string bytes;
  // Stockfish style only.
  std::string description;
  // Where it came from, for messages.
  std::string source;
};

enum class Rounding { kNearest, kTruncate };

// The bytes of the file. Ties round as in the style's own trainer: to even for Stockfish, away
// from zero for bullet. Fails if a weight overflows its type.
std::string Quantise(const Model& model, const Architecture& net, const FileLayout& layout,
                     Rounding rounding);

// A model that quantises to the same numbers again, with either rounding, and lies within the
// clamps of training. Warns about the weights for which one of the two is impossible.
Model Dequantise(const EngineNet& net);

// Calls visit(element of the tensor, number in the file) for all of `array`, or some of its rows.
template <class Visit>
void ForEachStored(const FileArray& array, std::string_view file, const Visit& visitor,
                   int64_t first_row = 0, int64_t end_row = INT64_MAX) {
  WithElementType(array.type, [&](auto stored) {
    const Visit visit = visitor;  // A copy, which its own stores cannot change.
    for (int64_t row = first_row; row < std::min(end_row, array.rows()); ++row) {
      const char* const bytes = file.data() + array.OffsetOf(row);
      const int64_t start = array.row_starts[row];
      int64_t column = 0;
      // Stretches of a fixed length let the compiler vectorise `visit`.
      std::array<decltype(stored), 32> some;
      for (; array.column_step == 1 && column + std::ssize(some) <= array.columns;
           column += std::ssize(some)) {
        std::memcpy(some.data(), bytes + column * sizeof stored, sizeof some);
        for (int64_t i = 0; i < std::ssize(some); ++i) visit(start + column + i, some[i]);
      }
      for (; column < array.columns; ++column) {
        std::memcpy(&stored, bytes + column * sizeof stored, sizeof stored);
        visit(start + column * array.column_step, stored);
      }
    }
  });
}

inline constexpr int64_t kWeightsPerTask = 1 << 18;

template <class Visit>
void ForEachStoredInParallel(const FileArray& array, std::string_view file, const Visit& visit) {
  const int64_t rows = kWeightsPerTask / array.columns + 1;
  ParallelFor(DivideUp(array.rows(), rows), [&](int64_t task) {
    ForEachStored(array, file, visit, task * rows, (task + 1) * rows);
  });
}

}  // namespace hone::nnue
