#pragma once

#include <cstdint>
#include <vector>

#include "io/kaldi_stream.h"

namespace hone::kaldi {

// The hidden Markov model of each phone.
struct Topology {
  struct Transition {
    int32_t next;
    float probability;
  };
  struct State {
    // Negative in a state that emits nothing.
    int32_t forward_class = -1;
    int32_t self_loop_class = -1;
    std::vector<Transition> transitions;
  };
  using Entry = std::vector<State>;

  // Ascending.
  std::vector<int32_t> phones;
  // Negative for a number that is no phone.
  std::vector<int32_t> entry_of_phone;
  std::vector<Entry> entries;

  static Topology Read(KaldiReader& reader);
  void Write(KaldiWriter& writer) const;

  // Null if there is no such phone or state.
  const State* Find(int32_t phone, int32_t state) const;
  // Whether a self-loop can have a pdf of its own, as in chain models.
  bool HasTwoPdfs() const;
};

}  // namespace hone::kaldi
