#pragma once

// The scorers whose vector is an elementwise function of the two given rows.

#include "kge/embedding.h"
#include "kge/scorer.h"

namespace hone::kge {

// A score that is linear in each slot is the dot product of any one slot with its derivative by
// that slot. So the derivative is the query's vector, and, with the vector's gradient put in the
// target's place, it is the gradient of each given slot too. RotatE's rotation is ComplEx's
// product.
template <class Lane>
HONE_INLINE Pair<Lane> Derivative(Scorer scorer, int slot, const Pair<Lane>& s, const Pair<Lane>& p,
                                  const Pair<Lane>& o) {
  const Lane zero = 0.0F;
  switch (scorer) {
    case Scorer::kDistMult:
      if (slot == kSubject) return {p.low * o.low, zero};
      return {s.low * (slot == kRelation ? o.low : p.low), zero};
    case Scorer::kCp:
      if (slot == kSubject) return {p.low * o.high, zero};
      if (slot == kRelation) return {s.low * o.high, zero};
      return {zero, s.low * p.low};
    case Scorer::kSimplE:
      if (slot == kSubject) return Pair<Lane>{p.low * o.high, p.high * o.low}.Scaled(0.5F);
      if (slot == kRelation) return Pair<Lane>{s.low * o.high, s.high * o.low}.Scaled(0.5F);
      return Pair<Lane>{s.high * p.high, s.low * p.low}.Scaled(0.5F);
    default:
      if (slot == kObject) return s * p;
      return o * (slot == kSubject ? p : s).Conjugate();
  }
}

// TransE solves s + p = o for the target; this is the sign of a given slot in the solution.
HONE_INLINE float TranslationSign(int target, int given) {
  return target == kObject || given == kObject ? 1 : -1;
}

struct Elementwise {
  Scorer scorer;
  QueryBlock block;
  Table entities;
  Table relations;
  // The columns visited: half of an entity's row, or all where it is not in halves.
  int half;

  // Such a query's vector is its subject followed by its object.
  HONE_INLINE bool AsksForAngles(const Query& query) const {
    return scorer == Scorer::kRotatE && query.target == kRelation;
  }

  template <class Lane>
  HONE_INLINE Pair<Lane> Read(int slot, const Query& query, int64_t id, int col,
                              const Pair<Lane>& for_target) const {
    if (slot == query.target) return for_target;
    const Table& table = slot == kRelation ? relations : entities;
    const Lane low = table.Read<Lane>(query.rows[slot], col, slot, id);
    if (table.weights.cols > half) {
      return {low, table.Read<Lane>(query.rows[slot], col + half, slot, id)};
    }
    if (slot == kRelation && scorer == Scorer::kRotatE) return Pair<Lane>::OfAngle(low);
    return {low, 0.0F};
  }

  template <class Lane>
  HONE_INLINE void AddGradient(int slot, const Query& query, int64_t id, int col,
                               const Pair<Lane>& gradient) const {
    const Table& table = slot == kRelation ? relations : entities;
    table.AddGradient(query.rows[slot], col, slot, id, gradient.low);
    if (table.weights.cols > half) {
      table.AddGradient(query.rows[slot], col + half, slot, id, gradient.high);
    }
  }
};

struct EncodeOp : Elementwise {
  Matrix vectors;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const auto zero = Pair<Lane>::Zero();
    if (block.IsPadding(row)) {
      for (int at = col; at < vectors.cols; at += half) vectors.Store(row, at, zero.low);
      return;
    }
    const Query query = block[row];
    const int64_t id = block.Id(row);
    const Pair<Lane> s = Read(kSubject, query, id, col, zero);
    const Pair<Lane> p = Read(kRelation, query, id, col, zero);
    const Pair<Lane> o = Read(kObject, query, id, col, zero);
    if (AsksForAngles(query)) {
      s.Store(vectors, row, col, half);
      o.Store(vectors, row, col + 2 * half, half);
    } else if (scorer == Scorer::kTransE) {
      vectors.Store(row, col, o.low + (s.low + p.low) * TranslationSign(query.target, kSubject));
    } else {
      Derivative(scorer, query.target, s, p, o).Store(vectors, row, col, half);
    }
  }
};

struct EncodeBackwardOp : Elementwise {
  Matrix gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    if (block.IsPadding(row)) return;
    const Query query = block[row];
    const int64_t id = block.Id(row);
    const auto gradient = Pair<Lane>::Load(gradients, row, col, half);
    const Pair<Lane> s = Read(kSubject, query, id, col, gradient);
    const Pair<Lane> p = Read(kRelation, query, id, col, gradient);
    const Pair<Lane> o = Read(kObject, query, id, col, gradient);
    for (int slot = kSubject; slot <= kObject; ++slot) {
      if (slot == query.target) continue;
      Pair<Lane> own = gradient;
      if (AsksForAngles(query)) {
        if (slot == kObject) own = Pair<Lane>::Load(gradients, row, col + 2 * half, half);
      } else if (scorer == Scorer::kTransE) {
        own = gradient.Scaled(TranslationSign(query.target, slot));
      } else {
        own = Derivative(scorer, slot, s, p, o);
        if (slot == kRelation && scorer == Scorer::kRotatE) own = p.AngleGradient(own);
      }
      AddGradient(slot, query, id, col, own);
    }
  }
};

}  // namespace hone::kge
