#pragma once

// A minibatch's lattices and references as the device reads them: one block of memory that starts
// with its own sizes, so that a replayed step needs only its address.

#include <cstddef>
#include <cstdint>

#include "base/host_device.h"

namespace hone::speech {

inline constexpr int32_t kNoArc = -1;
inline constexpr int32_t kNoPdf = -1;

// A lattice with one start, which is its first state, and one end, which is its last. It covers
// one sequence, or several where no single state joins them. Its states are sorted into levels, by
// time and then by the epsilons before them, so every arc leads to a later level.
struct PackedPiece {
  // Also the place of its first level.
  int32_t first_state = 0;
  int32_t last_state = 0;
  // 0 for a sequence that is within an earlier one's piece.
  int32_t levels = 0;
};

struct PackedFrame {
  // The arcs that leave the states at this time. A piece's last frame also has those after it.
  int32_t first_arc;
  int32_t end_arc;
  int32_t piece;
  int32_t reference_pdf;
  // The head of the chain of arcs with that pdf, or kNoArc.
  int32_t reference_arc;
  float weight;
  // The weight times the derivative weight.
  float gradient_weight;
};

struct PackedArc {
  int32_t source;
  int32_t target;
  float cost;
  // The arcs of a frame that share a pdf form a chain, so that one thread can add them up.
  int32_t next_in_chain;
  int32_t pdf : 30;
  // Unset on the reference's chain.
  uint32_t heads_chain : 1;
  // Boosted in MMI; correct in MPFE and sMBR.
  uint32_t marked : 1;
};

struct PackedSizes {
  int32_t sequences = 0;
  int32_t frames = 0;
  // With a spare one after each piece, which ends its lists.
  int32_t states = 0;
  int32_t arcs = 0;

  HONE_INLINE int64_t rows() const { return int64_t{sequences} * frames; }
  size_t Bytes() const {
    return sizeof(PackedSizes) + rows() * sizeof(PackedFrame) + sequences * sizeof(PackedPiece) +
           arcs * (sizeof(PackedArc) + sizeof(int32_t)) + 3 * sizeof(int32_t) * states;
  }
};

struct PackedLattices {
  HONE_INLINE explicit PackedLattices(const void* block)
      : sizes(*static_cast<const PackedSizes*>(block)),
        frames(FramesOf(block)),
        pieces(reinterpret_cast<PackedPiece*>(frames + sizes.rows())),
        arcs(reinterpret_cast<PackedArc*>(pieces + sizes.sequences)),
        incoming(reinterpret_cast<int32_t*>(arcs + sizes.arcs)),
        incoming_begin(incoming + sizes.arcs),
        outgoing_begin(incoming_begin + sizes.states),
        level_begin(outgoing_begin + sizes.states) {}

  // Does not read the block.
  HONE_INLINE static PackedFrame* FramesOf(const void* block) {
    return reinterpret_cast<PackedFrame*>(static_cast<PackedSizes*>(const_cast<void*>(block)) + 1);
  }

  // The output's row for a time, which counts through one sequence after another.
  HONE_INLINE int32_t RowAt(int32_t time) const {
    return time % sizes.frames * sizes.sequences + time / sizes.frames;
  }

  PackedSizes sizes;
  // By row.
  PackedFrame* frames;
  // By sequence.
  PackedPiece* pieces;
  // In the order of their sources.
  PackedArc* arcs;
  // The arcs' numbers in the order of their targets.
  int32_t* incoming;
  int32_t* incoming_begin;
  int32_t* outgoing_begin;
  int32_t* level_begin;
};

}  // namespace hone::speech
