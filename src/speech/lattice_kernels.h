#pragma once

// The passes of a sequence criterion, in their order. Every number has one writer and every sum a
// fixed order, so results do not depend on how threads are scheduled.

#include "compute/matrix.h"
#include "speech/packed_lattices.h"
#include "speech/path_sum.h"
#include "speech/sequence_criterion.h"

namespace hone::speech {

// The one pass over a dense output. It starts the gradient with the l2 term's, and sums l2 * y * y,
// which is not finite if an output is not, even when l2 is 0.
struct OutputPenaltyOp {
  ScoredOutput output;
  const PackedFrame* frames;
  float l2;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    const Lane value = output.values.Load<Lane>(row, col);
    const Lane slope = value * l2;
    if (output.gradient) output.gradient.Store(row, col, slope * frames[row].gradient_weight);
    return slope * value;
  }
};

struct FrameSums {
  // The reference's score, which MMI counts.
  double score;
  float xent;
  float gradient_mass;
};

// What the passes over the lattices share.
struct LatticeStep {
  // PackedLattices.
  const void* block;
  ScoredOutput output;
  ScoredOutput xent;
  // By pdf; zeros if there are no priors.
  const double* log_priors;
  // By arc.
  ArcWeight* weights;
  // By state: the paths from the start to it, and from it to the end.
  PathSum* before;
  PathSum* after;
  // By row.
  FrameSums* frame_sums;
  float acoustic_scale;
  float boost;
  float xent_factor;
  bool is_mmi;
  bool drop_frames;

  template <class Lane>
  HONE_INLINE static float ValueAt(const Matrix& matrix, int32_t row, int32_t pdf) {
    return Sum(matrix.Load<typename Lane::Single>(row, pdf));
  }

  template <class Lane>
  HONE_INLINE double Score(int32_t row, int32_t pdf) const {
    constexpr double kFloor = -20 * M_LN10;
    const double value = ValueAt<Lane>(output.values, row, pdf);
    return acoustic_scale * ((value < kFloor ? kFloor : value) - log_priors[pdf]);
  }
};

// A team for each frame gives its arcs their weights.
struct WeighArcsOp : LatticeStep {
  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t time) const {
    const PackedLattices lattices(block);
    const int32_t row = lattices.RowAt(static_cast<int32_t>(time));
    const PackedFrame frame = lattices.frames[row];
    for (int32_t index = frame.first_arc + team.rank(); index < frame.end_arc;
         index += team.size()) {
      const PackedArc arc = lattices.arcs[index];
      const double score = arc.pdf == kNoPdf ? 0 : Score<Lane>(row, arc.pdf);
      weights[index] = ArcWeight::OfLog(score - arc.cost + boost * static_cast<float>(arc.marked));
    }
    return 0;
  }
};

// Two teams for each piece: one goes forward, level by level, while the other goes backward.
struct SumPathsOp : LatticeStep {
  template <bool kForward>
  HONE_INLINE PathSum Gather(const PackedLattices& lattices, int32_t state) const {
    const int32_t* begin = kForward ? lattices.incoming_begin : lattices.outgoing_begin;
    PathAdder adder;
    for (int32_t place = begin[state]; place < begin[state + 1]; ++place) {
      const int32_t index = kForward ? lattices.incoming[place] : place;
      const PackedArc& arc = lattices.arcs[index];
      const PathSum& known = kForward ? before[arc.source] : after[arc.target];
      adder.Add(known.Then(weights[index], arc.marked));
    }
    return adder.Total();
  }

  template <bool kForward, class Team>
  HONE_INLINE void Sweep(const Team& team, const PackedLattices& lattices,
                         const PackedPiece piece) const {
    PathSum* sums = kForward ? before : after;
    if (team.rank() == 0) {
      sums[kForward ? piece.first_state : piece.last_state] = PathSum::OfEmptyPath();
    }
    for (int32_t step = 1; step < piece.levels; ++step) {
      const int32_t level = piece.first_state + (kForward ? step : piece.levels - 1 - step);
      const int32_t first = lattices.level_begin[level] + team.rank();
      const int32_t end = lattices.level_begin[level + 1];
      team.Sync();
      for (int32_t state = first; state < end; state += team.size()) {
        sums[state] = Gather<kForward>(lattices, state);
      }
    }
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t index) const {
    const PackedLattices lattices(block);
    const PackedPiece piece = lattices.pieces[index / 2];
    if (piece.levels == 0) return 0;
    if (index % 2 == 0) {
      Sweep<true>(team, lattices, piece);
    } else {
      Sweep<false>(team, lattices, piece);
    }
    return 0;
  }
};

// A team for each frame turns the posteriors of its arcs into the gradient by its pdfs.
struct FrameGradientOp : LatticeStep {
  // Anything smaller is 0 as a float.
  static constexpr double kLeastPosterior = 0x1p-150;

  // The arcs' share of the objective's gradient.
  HONE_INLINE double SumChain(const PackedLattices& lattices, int32_t head,
                              const PathSum& all) const {
    double sum = 0;
    for (int32_t index = head; index != kNoArc; index = lattices.arcs[index].next_in_chain) {
      const PackedArc& arc = lattices.arcs[index];
      const PathSum through =
          before[arc.source].Then(weights[index], arc.marked).Then(after[arc.target]).Against(all);
      sum += through.Weight() * (is_mmi ? -1 : through.marks);
    }
    return sum;
  }

  template <class Lane>
  HONE_INLINE static void Subtract(const Matrix& gradient, int32_t row, int32_t pdf, float amount) {
    if (!gradient) return;
    gradient.Store(row, pdf, gradient.Load<typename Lane::Single>(row, pdf) - amount);
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t time) const {
    const PackedLattices lattices(block);
    const int32_t row = lattices.RowAt(static_cast<int32_t>(time));
    const PackedFrame frame = lattices.frames[row];
    const PathSum all = after[lattices.pieces[frame.piece].first_state];
    float mass = 0;
    const auto apply = [&](int32_t pdf, double slope) {
      Subtract<Lane>(output.gradient, row, pdf, static_cast<float>(slope) * frame.gradient_weight);
      mass += fabsf(static_cast<float>(slope));
    };

    const double of_reference = SumChain(lattices, frame.reference_arc, all);
    if (!drop_frames || -of_reference > kLeastPosterior) {
      if (team.rank() == 0) apply(frame.reference_pdf, of_reference + (is_mmi ? 1 : 0));
      for (int32_t index = frame.first_arc + team.rank(); index < frame.end_arc;
           index += team.size()) {
        const PackedArc& arc = lattices.arcs[index];
        if (arc.heads_chain) apply(arc.pdf, SumChain(lattices, index, all));
      }
    }
    mass = team.Sum(mass);
    if (team.rank() != 0) return 0;

    Subtract<Lane>(xent.gradient, row, frame.reference_pdf, xent_factor * frame.gradient_weight);
    frame_sums[row] = {is_mmi ? Score<Lane>(row, frame.reference_pdf) : 0,
                       xent.values ? ValueAt<Lane>(xent.values, row, frame.reference_pdf) : 0,
                       mass};
    return 0;
  }
};

// One team adds up each sequence, and then all of them.
struct SumObjectivesOp : LatticeStep {
  // The forward and the backward total differ by more only when the numbers are beyond a double.
  static constexpr double kMostDisagreement = 1e-6;

  // By row, from OutputPenaltyOp.
  const float* penalties;
  const float* xent_penalties;
  // SequenceSums::kCount for each sequence.
  double* sequence_sums;
  double* sums;

  HONE_INLINE double ObjectiveOf(const PackedPiece& piece) const {
    if (piece.levels == 0) return 0;
    const PathSum all = after[piece.first_state];
    // Without a complete path this divides 0 by 0.
    const PathSum gap = before[piece.last_state].Against(all);
    if (!(fabs(gap.LogWeight()) + fabs(gap.marks) < kMostDisagreement)) return NAN;
    return is_mmi ? -all.LogWeight() : all.marks;
  }

  HONE_INLINE void SumSequence(const PackedLattices& lattices, int32_t sequence) const {
    double numerator = 0;
    double penalty = 0;
    double xent_objective = 0;
    double mass = 0;
    for (int64_t row = sequence; row < lattices.sizes.rows(); row += lattices.sizes.sequences) {
      numerator += frame_sums[row].score;
      penalty += penalties[row] + (xent.values ? xent_penalties[row] : 0);
      xent_objective += frame_sums[row].xent;
      mass += frame_sums[row].gradient_mass;
    }
    const double objective = numerator + ObjectiveOf(lattices.pieces[sequence]);
    const double weight = lattices.frames[sequence].weight;
    double* own = sequence_sums + int64_t{sequence} * SequenceSums::kCount;
    own[SequenceSums::kObjective] = std::isfinite(penalty) ? weight * objective : NAN;
    own[SequenceSums::kL2Term] = weight * penalty / -2;
    own[SequenceSums::kXentObjective] = weight * xent_objective;
    own[SequenceSums::kGradientMass] = weight * mass;
    own[SequenceSums::kPosteriorMass] = weight * (is_mmi ? mass / 2 : mass);
    own[SequenceSums::kNumerator] = weight * numerator;
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t /*index*/) const {
    const PackedLattices lattices(block);
    const int32_t sequences = lattices.sizes.sequences;
    for (int32_t sequence = team.rank(); sequence < sequences; sequence += team.size()) {
      SumSequence(lattices, sequence);
    }
    team.Sync();
    for (int place = team.rank(); place < SequenceSums::kCount; place += team.size()) {
      double sum = 0;
      for (int64_t sequence = 0; sequence < sequences; ++sequence) {
        sum += sequence_sums[sequence * SequenceSums::kCount + place];
      }
      sums[place] += sum;
    }
    return 0;
  }
};

}  // namespace hone::speech
