#pragma once

namespace hone {

// What the optimizer made of a step, for state that a model updates by itself.
struct UpdateOutcome {
  // The step was not finite, and must leave no trace.
  bool skip = false;
  // What --max-param-change multiplied the whole change by.
  float change_factor = 1;
  // That of Kaldi's rule, which applies 1 - momentum of its running change; 0 under other rules.
  float momentum = 0;
  // The 2-norm of the whole change before change_factor, if anything limits it.
  float change_norm = 0;
};

}  // namespace hone
