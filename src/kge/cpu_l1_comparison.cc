// The L1 distances of TransE and RotatE on a CPU. Like a matrix product, both passes pack a few
// candidates into the nearest cache, and take queries past them a tile at a time.

#include <algorithm>
#include <array>

#include "base/round_up.h"
#include "compute/cpu/map.h"
#include "kge/comparison.h"
#include "kge/distance_kernels.h"

namespace hone::kge {
namespace {

constexpr int kTileQueries = 4;
// The candidates that are packed together; the forward pass has them side by side in lanes.
constexpr int kForwardCandidates = 32;
constexpr int kBackwardCandidates = 64;
constexpr int64_t kQueriesPerForwardTask = 512;
constexpr int64_t kFewestQueriesPerPart = 256;
constexpr int64_t kMostParts = 32;
constexpr int kLineFloats = 16;
constexpr int kColumnsPerBackwardTask = kLineFloats;

static_assert(kPadding % kForwardCandidates == 0);

struct Range {
  int64_t begin;
  int64_t end;
};

// An element of a row is a Lane of real numbers, or a Pair of the parts of complex ones.
template <bool kComplex>
struct Elements {
  // What a sum of Length or Step must be multiplied by.
  static constexpr float kScale = kComplex ? 0.5F : 1.0F;

  int half;

  template <class Element>
  HONE_INLINE static auto Length(const Element& difference) {
    if constexpr (kComplex) {
      return DoubledModulus(difference).Value();
    } else {
      return Modulus(difference);
    }
  }
  template <class Element>
  HONE_INLINE static Element Step(const Element& to, const Element& from, float length) {
    if constexpr (kComplex) {
      return (to - from).Scaled(DoubledModulus(to - from).Dividing(length));
    } else {
      return Towards(to, from, length);
    }
  }

  // `part` gives the Lane that belongs to a column.
  template <class Part>
  HONE_INLINE auto Make(int col, const Part& part) const {
    if constexpr (kComplex) {
      return Pair<decltype(part(col))>{part(col), part(col + half)};
    } else {
      return part(col);
    }
  }
  template <class Lane>
  HONE_INLINE auto Load(const Matrix& matrix, int64_t row, int col) const {
    return Make(col, [&](int at) HONE_LAMBDA { return matrix.Load<Lane>(row, at); });
  }
  template <class Element>
  HONE_INLINE void AddSteps(const Matrix& matrix, int64_t row, int col, const Element& sum) const {
    if constexpr (kComplex) {
      (sum.low * kScale).AddTo(matrix.FloatRow(row) + col);
      (sum.high * kScale).AddTo(matrix.FloatRow(row) + col + half);
    } else {
      sum.AddTo(matrix.FloatRow(row) + col);
    }
  }
};

// Calls visit<count>(first) for whole tiles, and then for single queries.
template <class Visitor>
HONE_INLINE void ForEachTile(Range queries, const Visitor& visit) {
  int64_t first = queries.begin;
  for (; first + kTileQueries <= queries.end; first += kTileQueries) {
    visit.template operator()<kTileQueries>(first);
  }
  for (; first < queries.end; ++first) visit.template operator()<1>(first);
}

// Scores two lanes of candidates, each of which is a column of `packed`.
template <class Lane, int kQueries, bool kComplex>
HONE_INLINE void ScoreTile(Elements<kComplex> elements, const Matrix& vectors, const float* packed,
                           float* scores, int64_t stride) {
  Lane sums[kQueries][2];
  for (int col = 0; col < elements.half; ++col) {
    HONE_UNROLL
    for (int lane = 0; lane < 2; ++lane) {
      const auto candidates = elements.Make(col, [&](int at) HONE_LAMBDA {
        return Lane::Load(packed + at * kForwardCandidates + lane * Lane::kSize);
      });
      HONE_UNROLL
      for (int query = 0; query < kQueries; ++query) {
        const auto vector = elements.Make(
            col, [&](int at) HONE_LAMBDA { return Lane(vectors.FloatRow(query)[at]); });
        sums[query][lane] = sums[query][lane] - elements.Length(vector - candidates);
      }
    }
  }
  HONE_UNROLL
  for (int query = 0; query < kQueries; ++query) {
    (sums[query][0] * elements.kScale).Store(scores + query * stride);
    (sums[query][1] * elements.kScale).Store(scores + query * stride + Lane::kSize);
  }
}

// Adds both gradients, in one lane of columns, for some queries and the candidates from `first` on.
template <bool kComplex>
struct L1BackwardOp {
  Elements<kComplex> elements;
  Compared block;
  Matrix candidates;
  Matrix gradients;
  Range queries;
  int64_t end;

  template <class Lane>
  HONE_INLINE void At(int64_t first, int col) const {
    using Element = decltype(elements.template Load<Lane>(candidates, 0, 0));
    const int64_t count = std::min<int64_t>(kBackwardCandidates, end - first);
    std::array<Element, kBackwardCandidates> packed;
    std::array<Element, kBackwardCandidates> packed_gradients = {};
    for (int i = 0; i < count; ++i) {
      packed[i] = elements.template Load<Lane>(candidates, first + i, col);
    }
    ForEachTile(queries, [&]<int kQueries>(int64_t row) HONE_LAMBDA {
      const float* const slopes = block.scores.FloatRow(row) + first;
      const int64_t stride = block.scores.stride;
      Element vectors[kQueries];
      Element sums[kQueries] = {};
      HONE_UNROLL
      for (int query = 0; query < kQueries; ++query) {
        vectors[query] = elements.template Load<Lane>(block.vectors, row + query, col);
        // The next tile's rows are too short and far apart for the hardware to foresee.
        HONE_UNROLL
        for (int i = 0; i < kBackwardCandidates; i += kLineFloats) {
          __builtin_prefetch(slopes + (kQueries + query) * stride + i);
        }
      }
      for (int i = 0; i < count; ++i) {
        const Element& candidate = packed[i];
        Element own = packed_gradients[i];
        HONE_UNROLL
        for (int query = 0; query < kQueries; ++query) {
          const Element gradient =
              elements.Step(candidate, vectors[query], slopes[query * stride + i]);
          sums[query] = sums[query] + gradient;
          own = own - gradient;
        }
        packed_gradients[i] = own;
      }
      HONE_UNROLL
      for (int query = 0; query < kQueries; ++query) {
        elements.AddSteps(block.vector_gradients, row + query, col, sums[query]);
      }
    });
    for (int i = 0; i < count; ++i)
      elements.AddSteps(gradients, first + i, col, packed_gradients[i]);
  }
};

template <bool kComplex>
class CpuL1Distances : public Comparison {
 public:
  CpuL1Distances(Device& device, const Matrix& candidates, int half)
      : device_(device), candidates_(candidates), elements_{half} {}

  void Forward(const Compared& block) override {
    const int64_t across = DivideUp(candidates_.rows, kForwardCandidates);
    const int64_t rows = block.scores.rows;
    cpu::RunTasks(across * DivideUp(rows, kQueriesPerForwardTask), [&](int64_t task) {
      const int64_t first = task / across * kQueriesPerForwardTask;
      Score(block, {first, std::min(rows, first + kQueriesPerForwardTask)},
            task % across * kForwardCandidates);
    });
  }

  // Queries and candidates are each cut into parts. In a round, each part of the one meets another
  // part of the other, so no two threads add to one gradient, and sums keep their order. Columns
  // have nothing to do with each other, so they give more tasks without making the parts small.
  void Backward(const Compared& block, const Matrix& gradients, Write write) override {
    Clear(block.vector_gradients);
    if (write == Write::kAssign) Clear(gradients);
    const int64_t parts = std::min({DivideUp(block.scores.rows, kFewestQueriesPerPart),
                                    DivideUp(candidates_.rows, kBackwardCandidates), kMostParts});
    const auto part_of = [&](int64_t count, int64_t unit, int64_t part) {
      const int64_t units = DivideUp(count, unit);
      return Range{units * part / parts * unit, std::min(count, units * (part + 1) / parts * unit)};
    };
    const int strips = DivideUp(elements_.half, kColumnsPerBackwardTask);
    for (int64_t round = 0; round < parts; ++round) {
      cpu::RunTasks(parts * strips, [&](int64_t task) {
        const int64_t part = task / strips;
        const int col = static_cast<int>(task % strips) * kColumnsPerBackwardTask;
        const int end_col = std::min(elements_.half, col + kColumnsPerBackwardTask);
        const Range own = part_of(candidates_.rows, kBackwardCandidates, (part + round) % parts);
        const Range queries = part_of(block.scores.rows, kTileQueries, part);
        cpu::Vectorized([&]<class Lane>() {
          const L1BackwardOp<kComplex> op = {elements_, block,   candidates_,
                                             gradients, queries, own.end};
          for (int64_t first = own.begin; first < own.end; first += kBackwardCandidates) {
            cpu::VisitRow<Lane>(op, first, col, end_col);
          }
        });
      });
    }
  }

 private:
  void Clear(const Matrix& matrix) {
    device_.Zero(matrix.data, matrix.rows * matrix.stride * sizeof(float));
  }

  void Score(const Compared& block, Range queries, int64_t first) const {
    const Buffer<float> packed(device_, candidates_.cols * kForwardCandidates);
    for (int i = 0; i < kForwardCandidates && first + i < candidates_.rows; ++i) {
      const float* const candidate = candidates_.FloatRow(first + i);
      for (int col = 0; col < candidates_.cols; ++col) {
        packed.data()[col * kForwardCandidates + i] = candidate[col];
      }
    }
    cpu::Vectorized([&]<class Lane>() {
      ForEachTile(queries, [&]<int kQueries>(int64_t row) HONE_LAMBDA {
        for (int i = 0; i < kForwardCandidates; i += 2 * Lane::kSize) {
          ScoreTile<Lane, kQueries>(elements_, block.vectors.Rows(row, kQueries), packed.data() + i,
                                    block.scores.FloatRow(row) + first + i, block.scores.stride);
        }
      });
    });
  }

  Device& device_;
  Matrix candidates_;
  Elements<kComplex> elements_;
};

}  // namespace

std::unique_ptr<Comparison> NewCpuL1Comparison(Device& device, const Matrix& candidates, int half) {
  if (candidates.cols > half)
    return std::make_unique<CpuL1Distances<true>>(device, candidates, half);
  return std::make_unique<CpuL1Distances<false>>(device, candidates, half);
}

}  // namespace hone::kge
