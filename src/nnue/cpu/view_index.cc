#include "nnue/cpu/view_index.h"

#include <algorithm>
#include <cstring>

#include "base/round_up.h"
#include "compute/cpu/tasks.h"

namespace hone::nnue {
namespace {

template <class AnyView>
void Link(std::span<const AnyView> views, int bank_rows, ViewGroup& group) {
  Lists& forward = group.rows_of_view;
  forward.starts.assign(1, 0);
  // Each view's slots are copied whole, and the next view overwrites those that are spare.
  size_t links = 0;
  for (const uint32_t number : group.views) links += views[number].count;
  forward.items.resize(links + AnyView::kSlots);
  for (const uint32_t number : group.views) {
    const AnyView& view = views[number];
    std::memcpy(&forward.items[forward.starts.back()], view.rows, sizeof view.rows);
    forward.starts.push_back(forward.starts.back() + view.count);
  }

  // A counting sort by row: `next` holds first the counts, then where each list continues.
  std::vector<uint32_t> next(bank_rows);
  for (uint32_t i = 0; i < forward.starts.back(); ++i) ++next[forward.items[i]];
  Lists& backward = group.views_of_row;
  backward.starts.assign(1, 0);
  group.rows.clear();
  for (int row = 0; row < bank_rows; ++row) {
    if (next[row] == 0) continue;
    const uint32_t start = backward.starts.back();
    group.rows.push_back(row);
    backward.starts.push_back(start + next[row]);
    next[row] = start;
  }
  backward.items.resize(forward.starts.back());
  for (size_t place = 0; place < group.views.size(); ++place) {
    for (const uint16_t row : forward[place]) backward.items[next[row]++] = place;
  }
}

}  // namespace

template <class AnyView>
void ViewIndex::Build(std::span<const AnyView> views, int bank_count, int bank_rows) {
  std::vector<std::vector<uint32_t>> members(bank_count);
  for (size_t view = 0; view < views.size(); ++view) members[views[view].bank].push_back(view);

  // Never shrinks, so that the groups keep their memory.
  groups_.resize(std::max(groups_.size(), views.size() / ViewGroup::kMostViews + bank_count));
  banks_.clear();
  size_t used = 0;
  for (int bank = 0; bank < bank_count; ++bank) {
    const size_t size = members[bank].size();
    const size_t parts = DivideUp(size, ViewGroup::kMostViews);
    if (parts > 0) banks_.push_back({bank, {&groups_[used], parts}});
    for (size_t part = 0; part < parts; ++part) {
      groups_[used++].views.assign(members[bank].begin() + size * part / parts,
                                   members[bank].begin() + size * (part + 1) / parts);
    }
  }
  std::ranges::stable_sort(banks_, std::greater(),
                           [](const Bank& bank) { return bank.groups.size(); });
  cpu::RunTasks(used, [&](int64_t group) { Link(views, bank_rows, groups_[group]); });
}

template void ViewIndex::Build(std::span<const View>, int, int);
template void ViewIndex::Build(std::span<const RelationView>, int, int);

}  // namespace hone::nnue
