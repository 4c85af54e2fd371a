#pragma once

// A softmax whose exponentials are stored before their sum is known.
//
// Row b of the scores' gradients is scale (G / Z - uniform - shares), where G = exp(score - shift)
// and Z is its sum. What is stored is G - Z shares, and the factor scale / Z goes into the small
// matrices: into row b of the vectors before the backward products, and of their gradients after.
// The uniform parts of all rows are one more row in those products.
//
// A row's shift comes from the score of its first answer, so that Z cannot be small and nothing
// that matters underflows, however large the scores are. A part of a row that would overflow takes
// a larger shift of its own. Where Z or the scaled vector does not fit 16 bits, the row is
// rewritten, normalised.

#include "kge/cuda/loss_tile.cuh"

namespace hone::kge {

// Both lie below fp16's limit of 65,504, and the second above the first: a part that has its own
// shift has a largest element of 46,630, which forces its row to be rewritten.
inline constexpr float kLargestStored = 32768;
inline constexpr float kLargestExponent = 10.75F;
inline constexpr float kSmallestNormal = 0x1p-14F;

// Of a warp's 64 columns of a row.
struct alignas(8) SoftmaxPart {
  static constexpr int kCols = ScoreTile::kWarpSide;
  float shift;
  float sum;
};

struct FirstAnswerOp {
  QueryBlock block;
  Labels labels;
  Matrix vectors;
  Matrix candidates;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    if (block.IsPadding(row)) return 0.0F;
    const int32_t answer = labels.answers[labels.ranges[block.Id(row)].first];
    return vectors.Load<Lane>(row, col) * candidates.Load<Lane>(answer, col);
  }
};

struct SoftmaxEpilogue : Epilogue {
  static constexpr bool kReadsShared = false;

  const float* answer_scores;
  // The logarithm of the first answer's element of G.
  float answer_exponent;
  SoftmaxPart* parts;

  __device__ __forceinline__ float Shift(int64_t row) const {
    return answer_scores[row] - answer_exponent;
  }

  __device__ __forceinline__ float Apply(const ScoreTile& tile, const TileMemory& memory,
                                         TileCorner corner) const {
    const int warp_col = corner.col + ScoreTile::WarpCol();
    if (warp_col >= loss.candidates) return 0;
    float terms = 0;
    HONE_UNROLL
    for (int own = 0; own < ScoreTile::kOwnRows; ++own) {
      const TileQuery& query = memory.queries[ScoreTile::Row(own)];
      const auto row = RowAt(corner.row + ScoreTile::Row(own));
      Eight packs[ScoreTile::kOwnPacks] = {tile.Scores(own, 0), tile.Scores(own, 1)};
      float sum = Sum(packs[0] + packs[1]);
      if (warp_col + SoftmaxPart::kCols > loss.candidates) {
        sum = 0;
        HONE_UNROLL
        for (int pack = 0; pack < ScoreTile::kOwnPacks; ++pack) {
          sum += Sum(row.Masked(corner.col + ScoreTile::Col(pack), packs[pack], 0));
          packs[pack] = row.Masked(corner.col + ScoreTile::Col(pack), packs[pack], -FLT_MAX);
        }
      }
      const SoftmaxPart part = Exponentiate(packs, query.shift);
      if (row.row >= loss.block.rows) continue;
      Store(packs, part, row.row, corner.col);
      terms -= query.weight * query.target.uniform * sum;
    }
    return terms;
  }

  __device__ __forceinline__ static SoftmaxPart Exponentiate(Eight (&packs)[2], float shift) {
    const float top = ScoreTile::Combine(Largest(Max(packs[0], packs[1])),
                                         [](float a, float b) { return fmaxf(a, b); });
    shift = fmaxf(shift, top - kLargestExponent);
    packs[0] = Exp(packs[0] - shift);
    packs[1] = Exp(packs[1] - shift);
    return {shift,
            ScoreTile::Combine(Sum(packs[0] + packs[1]), [](float a, float b) { return a + b; })};
  }

  __device__ __forceinline__ void Store(const Eight (&packs)[2], SoftmaxPart part, int64_t row,
                                        int tile_col) const {
    packs[0].Store(loss.scores.HalfRow(row) + tile_col + ScoreTile::Col(0));
    packs[1].Store(loss.scores.HalfRow(row) + tile_col + ScoreTile::Col(1));
    if (threadIdx.x % ScoreTile::kThreadsInRow != 0) return;
    parts[row * (loss.scores.cols / SoftmaxPart::kCols) +
          (tile_col + ScoreTile::WarpCol()) / SoftmaxPart::kCols] = part;
  }
};

// What the rows of the small matrices are multiplied by.
struct RowFactors {
  float* own;
  // A column of 16-bit numbers, or empty without smoothing. The uniform part of a row's gradient is
  // its element times `level`, which is the value of the spare row of the scores.
  Matrix spare;
  float level;
};

// Finds Z, subtracts the answers' shares and scales the vectors. The row after the block's last is
// the spare one.
struct FinishSoftmaxOp {
  LossOp loss;
  const SoftmaxPart* parts;
  Matrix vectors;
  Matrix scaled_vectors;
  RowFactors factors;

  template <class Lane, class Team>
  __device__ __forceinline__ float Row(const Team& team, int64_t index) const {
    const ScoreRow<Lane, Team> row = {team, loss.scores, index, loss.candidates};
    if (index == loss.block.rows) {
      for (int col = row.first(); col < loss.scores.cols; col += row.step()) {
        loss.scores.Store(index, col, row.Masked(col, Lane(factors.level), 0));
      }
      return 0;
    }
    if (loss.block.IsPadding(index)) {
      ScaleVector(row, 0, 0);
      return 0;
    }
    const AnswerRange range = loss.labels.ranges[loss.block.Id(index)];
    const LossOp::Target target = loss.TargetOf(range);
    const float scale = range.weight * loss.gradient_scale;
    const SoftmaxPart whole = JoinParts(row);
    const float factor = scale / whole.sum;
    const float largest = LargestOfVector(row) * factor;
    const bool loses_digits = factor < 1 && largest < kSmallestNormal;
    const bool fits = fmaxf(whole.sum, largest) <= kLargestStored && !loses_digits;
    if (!fits) Normalize(row, whole.shift, factor);
    loss.SubtractAnswers(row, range, target, fits ? whole.sum : scale);
    ScaleVector(row, fits ? factor : 1, -target.uniform * scale);
    if (team.rank() != 0) return 0;
    return range.weight * loss.NormalizerTerm(whole.shift + logf(whole.sum), target.uniform);
  }

  __device__ __forceinline__ int part_count() const {
    return loss.scores.cols / SoftmaxPart::kCols;
  }

  template <class Row>
  __device__ __forceinline__ SoftmaxPart JoinParts(const Row& row) const {
    const SoftmaxPart* const own = parts + row.row * part_count();
    float shift = -FLT_MAX;
    for (int i = row.team.rank(); i < part_count(); i += row.team.size()) {
      shift = fmaxf(shift, own[i].shift);
    }
    shift = row.team.Max(shift);
    float sum = 0;
    for (int i = row.team.rank(); i < part_count(); i += row.team.size()) {
      sum += own[i].sum * expf(own[i].shift - shift);
    }
    return {shift, row.team.Sum(sum)};
  }

  template <class Lane, class Team>
  __device__ __forceinline__ float LargestOfVector(const ScoreRow<Lane, Team>& row) const {
    float largest = 0;
    for (int col = row.first(); col < vectors.cols; col += row.step()) {
      largest = fmaxf(largest, Largest(Abs(vectors.Load<Lane>(row.row, col))));
    }
    return row.team.Max(largest);
  }

  // The step waits for the few rows that need this, so each thread keeps several loads in flight.
  template <class Lane, class Team>
  __device__ __forceinline__ void Normalize(const ScoreRow<Lane, Team>& row, float shift,
                                            float factor) const {
    constexpr int kAtOnce = 4;
    const SoftmaxPart* const own = parts + row.row * part_count();
    Half* const cells = loss.scores.HalfRow(row.row);
    for (int first = row.first(); first < loss.scores.cols; first += kAtOnce * row.step()) {
      Lane lanes[kAtOnce];
      HONE_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const int col = first + i * row.step() < loss.scores.cols ? first + i * row.step() : first;
        lanes[i] = Lane::Load(cells + col) *
                   (factor * cuda::QuickExp(own[col / SoftmaxPart::kCols].shift - shift));
      }
      HONE_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const int col = first + i * row.step();
        if (col < loss.scores.cols) lanes[i].Store(cells + col);
      }
    }
    row.team.Sync();
  }

  template <class Lane, class Team>
  __device__ __forceinline__ void ScaleVector(const ScoreRow<Lane, Team>& row, float factor,
                                              float uniform) const {
    for (int col = row.first(); col < vectors.cols; col += row.step()) {
      scaled_vectors.Store(row.row, col, vectors.Load<Lane>(row.row, col) * factor);
    }
    if (row.team.rank() != 0) return;
    factors.own[row.row] = factor;
    if (factors.spare) {
      factors.spare.Store(row.row, 0, typename Lane::Single(uniform / factors.level));
    }
  }
};

struct ScaleGradientsOp {
  Matrix gradients;
  RowFactors factors;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Lane gradient = gradients.Load<Lane>(row, col) * factors.own[row];
    if (factors.spare) {
      const float spare = Sum(factors.spare.Load<typename Lane::Single>(row, 0));
      gradient = gradient + gradients.Load<Lane>(gradients.rows, col) * spare;
    }
    gradients.Store(row, col, gradient);
  }
};

}  // namespace hone::kge
