#include "kaldi/lattice_builder.h"

#include <algorithm>
#include <numeric>

namespace hone::kaldi {

void LatticeBuilder::AddArc(int32_t from, Arc arc) { arcs_.push_back({from, arc}); }

void LatticeBuilder::AddChain(int32_t from, Arc arc, std::span<const int32_t> transition_ids) {
  const int32_t end = arc.next;
  if (transition_ids.empty()) return AddArc(from, {0, arc.word, arc.costs, end});
  for (size_t i = 0; i < transition_ids.size(); ++i) {
    arc.transition_id = transition_ids[i];
    arc.next = i + 1 < transition_ids.size() ? NewState() : end;
    AddArc(from, arc);
    from = arc.next;
    arc = {};
  }
}

void LatticeBuilder::SetFinal(int32_t state, Costs costs, std::span<const int32_t> transition_ids) {
  if (transition_ids.empty()) return finals_.push_back({state, costs});
  const int32_t end = NewState();
  AddChain(state, {0, 0, costs, end}, transition_ids);
  finals_.push_back({end, {}});
}

int32_t LatticeBuilder::Renumber(int32_t& start) {
  const auto for_each_mention = [&](const auto& visit) {
    visit(start);
    for (auto& [state, costs] : finals_) visit(state);
    for (auto& [state, arc] : arcs_) {
      visit(state);
      visit(arc.next);
    }
  };
  std::vector<int32_t> named;
  for_each_mention([&](int32_t state) {
    if (state >= 0) named.push_back(state);
  });
  std::ranges::sort(named);
  named.erase(std::unique(named.begin(), named.end()), named.end());
  const auto count = static_cast<int32_t>(named.size());
  for_each_mention([&](int32_t& state) {
    state = state < 0 ? count - 1 - state : std::ranges::lower_bound(named, state) - named.begin();
  });
  return count - last_new_state_;
}

Lattice LatticeBuilder::Finish(int32_t start) {
  Lattice lattice;
  if (start < 0) return lattice;
  const int32_t states = Renumber(start);
  lattice.start = start;
  lattice.finals.assign(states, Costs::Never());
  for (const auto& [state, costs] : finals_) lattice.finals[state] = costs;
  lattice.arc_begin.assign(states + 1, 0);
  for (const auto& [state, arc] : arcs_) ++lattice.arc_begin[state + 1];
  std::partial_sum(lattice.arc_begin.begin(), lattice.arc_begin.end(), lattice.arc_begin.begin());
  std::vector<int32_t> place = lattice.arc_begin;
  lattice.arcs.resize(arcs_.size());
  for (const auto& [state, arc] : arcs_) lattice.arcs[place[state]++] = arc;
  return lattice;
}

}  // namespace hone::kaldi
