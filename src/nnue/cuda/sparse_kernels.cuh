#pragma once

// The passes of the sparse layer on a GPU.

#include <algorithm>

#include "nnue/sparse_layer.h"

namespace hone::nnue {

// Loads that a thread keeps in flight.
inline constexpr int kUnroll = 4;
// The slots of a view that go through the sort. In real games a view has 32 relations on average,
// and under 1% of them lie beyond this.
template <class AnyView>
inline constexpr int kSortedSlots = AnyView::kSlots < 64 ? AnyView::kSlots : 64;

// A thread sums one lane of the rows of one view.
template <class AnyView, class Element>
struct GatherOp {
  const AnyView* views;
  const Element* weights;
  SparseTable table;

  template <class Lane>
  HONE_INLINE void At(int64_t number, int col) const {
    const AnyView& view = views[number];
    const Matrix& sums = table.sums;
    const Element* bank = weights + int64_t{view.bank} * table.bank_rows * sums.cols + col;
    Lane sum = 0.0F;
    if (table.adds) sum = sums.Load<Lane>(number, col);
    if (table.bias) sum = table.grid.Nearest(Lane::Load(table.bias.FloatRow(0) + col));
#pragma unroll kUnroll
    for (uint32_t i = 0; i < view.count; ++i) {
      sum = sum + Lane::Load(bank + view.rows[i] * sums.cols);
    }
    sums.Store(number, col, sum);
  }
};

// Pairs are sorted by their row within its bank, and then by the bank. So the terms of a row lie
// together, and so do those of its sum over the banks.
struct SortKeys {
  int bank_rows;
  int bank_bits;
  // The rows of a bank that some table sums over the banks.
  int first_summed;
  int end_summed;

  HONE_INLINE int Of(int bank, int bank_row) const { return bank_row << bank_bits | bank; }
  HONE_INLINE int spare() const { return Of(0, bank_rows); }
  HONE_INLINE int BankRow(int key) const { return key >> bank_bits; }
  HONE_INLINE int Row(int key) const {
    return (key & ((1 << bank_bits) - 1)) * bank_rows + BankRow(key);
  }
  HONE_INLINE bool IsSummed(int key) const {
    return BankRow(key) >= first_summed && BankRow(key) < end_summed;
  }
};

// Every view fills all its sorted slots, so that the work has one size whatever the positions are.
// The spare ones sort to the end.
template <class AnyView>
struct ListPairsOp {
  const AnyView* views;
  SortKeys order;
  uint16_t* keys;
  uint32_t* view_numbers;

  HONE_INLINE void operator()(int64_t pair) const {
    const AnyView& view = views[pair / kSortedSlots<AnyView>];
    const uint32_t slot = pair % kSortedSlots<AnyView>;
    keys[pair] = slot < view.count ? order.Of(view.bank, view.rows[slot]) : order.spare();
    view_numbers[pair] = pair / kSortedSlots<AnyView>;
  }
};

// Finds each row's run among the sorted pairs, and leaves the short ones to the update.
struct FindRunsOp {
  // Storing a gradient, and reading and clearing it, moves 16 bytes a weight. A term is 2, so that
  // is worth this many where the sum over the banks has to read them anyway.
  static constexpr uint32_t kMostTermsReadTwice = 16;
  // One thread of the update walks a whole run, and must not hold up the end of its kernel.
  static constexpr uint32_t kMostTerms = 128;

  SortKeys order;
  const uint16_t* keys;
  int pairs;
  bool stores_all;
  RowGradient* rows;

  HONE_INLINE void operator()(int64_t row) const {
    const auto number = static_cast<int>(row);
    const int key = order.Of(number / order.bank_rows, number % order.bank_rows);
    const uint32_t begin = FirstFrom(key);
    const uint32_t end = FirstFrom(key + 1);
    const uint32_t most = order.IsSummed(key) ? kMostTermsReadTwice : kMostTerms;
    const bool stores = stores_all || end - begin > most;
    rows[row] = {begin, stores ? begin : end, stores};
  }

  HONE_INLINE uint32_t FirstFrom(int key) const {
    uint32_t low = 0;
    for (uint32_t high = pairs; low < high;) {
      const uint32_t middle = (low + high) / 2;
      if (keys[middle] < key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

// A sorted pair, with the places to which SumRunsOp adds it.
struct alignas(8) Term {
  static constexpr uint32_t kNone = 0xffff;
  static constexpr uint32_t kNowhere = kNone << 16 | kNone;

  HONE_INLINE static uint32_t RowOf(uint32_t places) { return places & kNone; }
  HONE_INLINE static uint32_t BankRowOf(uint32_t places) { return places >> 16; }

  uint32_t view;
  uint32_t places;
};

struct PlaceTermsOp {
  SortKeys order;
  const uint16_t* keys;
  const uint32_t* view_numbers;
  const RowGradient* rows;
  Term* terms;

  HONE_INLINE void operator()(int64_t pair) const {
    const int key = keys[pair];
    const bool is_stored = key != order.spare() && rows[order.Row(key)].is_stored;
    const uint32_t bank_row = order.IsSummed(key) ? order.BankRow(key) : Term::kNone;
    const uint32_t places = bank_row << 16 | (is_stored ? order.Row(key) : Term::kNone);
    terms[pair] = {view_numbers[pair], places};
  }
};

// A thread walks a stretch of the sorted pairs. It sums one lane of each run that has the same
// places in registers, and those sums over the banks. Of the table's rows, only the first and the
// last can be shared with other threads and need atomics.
template <class Element>
struct SumRunsOp {
  const Term* terms;
  const uint16_t* keys;
  int spare_key;
  int pairs;
  int stretch;
  const Element* view_gradients;
  SparseTable table;

  template <class Lane>
  HONE_INLINE void At(int64_t number, int col) const {
    const int begin = static_cast<int>(number) * stretch;
    if (keys[begin] == spare_key) return;
    const int end = std::min(begin + stretch, pairs);
    Lane over_banks = 0.0F;
    for (int pair = begin; pair < end;) {
      const bool is_first = pair == begin;
      const uint32_t places = terms[pair].places;
      const Lane sum = SumRun<Lane>(places, pair, end, col);
      if (Term::RowOf(places) != Term::kNone) {
        float* const total = table.weight_gradients.FloatRow(Term::RowOf(places)) + col;
        is_first || pair == end ? sum.AddTo(total) : (Lane::Load(total) + sum).Store(total);
      }
      const uint32_t bank_row = Term::BankRowOf(places);
      if (bank_row == Term::kNone || !table.summed_gradients) continue;
      over_banks = over_banks + sum;
      if (pair < end && Term::BankRowOf(terms[pair].places) == bank_row) continue;
      over_banks.AddTo(table.summed_gradients.FloatRow(bank_row - table.first_summed_row) + col);
      over_banks = 0.0F;
    }
  }

  // Moves `pair` to the end of the run.
  template <class Lane>
  HONE_INLINE Lane SumRun(uint32_t places, int& pair, int end, int col) const {
    const Element* const lane = view_gradients + col;
    const auto cols = static_cast<uint64_t>(static_cast<uint32_t>(table.sums.cols));
    Lane sum = 0.0F;
    for (; pair + kUnroll <= end; pair += kUnroll) {
      Term next[kUnroll];
      uint32_t differences = 0;
#pragma unroll
      for (int i = 0; i < kUnroll; ++i) {
        next[i] = terms[pair + i];
        differences |= next[i].places ^ places;
      }
      if (differences != 0) break;
      if (places == Term::kNowhere) continue;
#pragma unroll
      for (const Term& term : next) sum = sum + Lane::Load(lane + term.view * cols);
    }
    for (; pair < end && terms[pair].places == places; ++pair) {
      sum = sum + Lane::Load(lane + terms[pair].view * cols);
    }
    return sum;
  }
};

// A thread adds one lane of a view's gradient to the rows that were left out of the sort. Such
// views have one bank, and so no sums over banks.
template <class AnyView>
struct ScatterRestOp {
  const AnyView* views;
  SparseTable table;
  RowGradient* rows;

  template <class Lane>
  HONE_INLINE void At(int64_t number, int col) const {
    const AnyView& view = views[number];
    if (view.count <= kSortedSlots<AnyView>) return;
    const Lane gradient = table.sums.Load<Lane>(number, col);
    for (uint32_t i = kSortedSlots<AnyView>; i < view.count; ++i) {
      gradient.AddTo(table.weight_gradients.FloatRow(view.rows[i]) + col);
      if (col == 0) rows[view.rows[i]].is_stored = true;
    }
  }
};

template <class AnyView>
struct OneHotOp {
  const AnyView* views;
  Matrix one_hot;
  Half one;

  HONE_INLINE void operator()(int64_t pair) const {
    const AnyView& view = views[pair / AnyView::kSlots];
    const uint32_t slot = pair % AnyView::kSlots;
    if (slot < view.count) one_hot.HalfRow(pair / AnyView::kSlots)[view.rows[slot]] = one;
  }
};

}  // namespace hone::nnue
