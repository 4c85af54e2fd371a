#pragma once

// The mathematics of frame_objective.h and sequence_objective.h.

#include "compute/lane.h"
#include "compute/matrix.h"
#include "io/kaldi_matrix.h"
#include "speech/sequence_criterion.h"

namespace hone::speech {

struct TargetRow {
  // Its entries.
  int32_t begin;
  int32_t end;
  // The column of the largest target.
  int32_t best;
  float weight;
};

// Returns a row's loss. `gradient` is zero before, or empty.
struct FrameLossOp {
  Matrix output;
  Matrix gradient;
  const TargetRow* rows;
  const SparseMatrix::Entry* entries;
  bool quadratic;

  HONE_INLINE float operator()(int64_t row) const {
    float loss = 0;
    for (int32_t at = rows[row].begin; at < rows[row].end; ++at) {
      const SparseMatrix::Entry target = entries[at];
      const float value = output.FloatRow(row)[target.col];
      const float slope = quadratic ? value - target.value : -target.value;
      loss += quadratic ? slope * slope / 2 : slope * value;
      if (gradient) gradient.FloatRow(row)[target.col] += slope;
    }
    return loss;
  }
};

// Counts the columns that beat a row's best target. Of equal ones the first wins.
struct RivalsOp {
  Matrix output;
  const TargetRow* rows;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    const int best = rows[row].best;
    const Lane own = output.FloatRow(row)[best];
    const Lane value = Lane::Load(output.FloatRow(row) + col);
    const auto ties_earlier = (value == own) & (Lane::Iota() < static_cast<float>(best - col));
    return Select(value > own, Lane(1.0F), Select(ties_earlier, Lane(1.0F), Lane(0.0F)));
  }
};

struct CorrectWeightOp {
  const float* rivals;
  const TargetRow* rows;

  HONE_INLINE float operator()(int64_t row) const {
    return rivals[row] == 0 ? rows[row].weight : 0;
  }
};

// The sums of one supervised output: SequenceSums and these.
struct OutputSums : SequenceSums {
  static constexpr int kWeightedFrames = kCount;
  static constexpr int kFrames = kCount + 1;
  static constexpr int kSize = kCount + 2;

  // The loss of all outputs comes first.
  HONE_INLINE static constexpr int PlaceOf(int output) { return 1 + output * kSize; }
};

struct FrameCount {
  double weighted = 0;
  double plain = 0;
};

// For one item. Adds each output's frames to its sums, and derives the loss from them all.
struct SequenceLossOp {
  const FrameCount* frames;
  int outputs;
  double xent_factor;
  double* sums;

  HONE_INLINE void operator()(int64_t /*item*/) const {
    double objective = 0;
    for (int output = 0; output < outputs; ++output) {
      double* own = sums + OutputSums::PlaceOf(output);
      own[OutputSums::kWeightedFrames] += frames[output].weighted;
      own[OutputSums::kFrames] += frames[output].plain;
      objective += own[OutputSums::kObjective] + own[OutputSums::kL2Term] +
                   xent_factor * own[OutputSums::kXentObjective];
    }
    sums[0] = -objective;
  }
};

}  // namespace hone::speech
