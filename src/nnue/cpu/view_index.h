#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nnue/relations.h"

namespace hone::nnue {

// Lists of small numbers, end to end.
struct Lists {
  std::span<const uint16_t> operator[](size_t list) const {
    return {items.data() + starts[list], items.data() + starts[list + 1]};
  }

  std::vector<uint32_t> starts;
  std::vector<uint16_t> items;
};

// Views of one bank, few enough that a slice of each fits in a core's cache, and the links between
// them and the rows that they use. Lists are in the order of `views` and of `rows`.
struct ViewGroup {
  static constexpr int kMostViews = 1024;

  std::vector<uint32_t> views;
  std::vector<uint32_t> rows;
  // Items are row numbers within the bank.
  Lists rows_of_view;
  // Items are places in `views`.
  Lists views_of_row;
};

class ViewIndex {
 public:
  template <class AnyView>
  void Build(std::span<const AnyView> views, int bank_count, int bank_rows);

  struct Bank {
    int number;
    std::span<const ViewGroup> groups;
  };
  // Those in use, the largest first.
  const std::vector<Bank>& banks() const { return banks_; }

 private:
  std::vector<ViewGroup> groups_;
  std::vector<Bank> banks_;
};

}  // namespace hone::nnue
