#pragma once

#include <span>
#include <vector>

#include "kaldi/lattice.h"

namespace hone::kaldi {

// Makes a Lattice of arcs that come in any order, and may each take several frames. The states
// named keep their order, with any gaps in their numbers closed. Those within chains follow.
class LatticeBuilder {
 public:
  void AddArc(int32_t from, Arc arc);
  // `arc` gives the word, the costs and the end of a chain through `transition_ids`.
  void AddChain(int32_t from, Arc arc, std::span<const int32_t> transition_ids);
  void SetFinal(int32_t state, Costs costs, std::span<const int32_t> transition_ids);

  Lattice Finish(int32_t start);

 private:
  template <class T>
  struct OfState {
    int32_t state;
    T value;
  };

  // Negative, so as not to meet one that is named.
  int32_t NewState() { return --last_new_state_; }
  // Returns the number of states.
  int32_t Renumber(int32_t& start);

  std::vector<OfState<Arc>> arcs_;
  std::vector<OfState<Costs>> finals_;
  int32_t last_new_state_ = 0;
};

}  // namespace hone::kaldi
