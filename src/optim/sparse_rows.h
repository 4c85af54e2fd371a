#pragma once

#include <optional>
#include <string>

#include "compute/buffer.h"
#include "optim/optimizer_options.h"
#include "optim/sparse_kernels.h"
#include "optim/sparse_table.h"

namespace hone {

struct SavedState;

// Whether --sparse-updates has the optimizer visit only the listed rows of this table. Fails, with
// the reason, where it asks for what cannot be done.
bool UpdatesSparsely(const OptimizerOptions& options, const Segment& segment, int64_t capacity);

// The optimizer's book-keeping for one SparseTable: which rows a step visits, and what each has
// missed since its last visit.
class SparseRows {
 public:
  // `state` has the rule's slots, each with the layout of `weights`.
  SparseRows(Device& device, const OptimizerOptions& options, const Segment& segment,
             SparseTable table, const Buffer<float>& weights, const Buffer<float>& state);

  // The rows of this step, each once.
  Region region() const;

  // The parts of a step, in order. The last two may be replayed.
  void BeginStep(int64_t step);
  void CatchUp(const StepScalars* now);
  void EndStep(const StepScalars* now, const UpdatePlan* plan);

  // Brings the weights of all rows up to date, and nothing else.
  void Publish();

  void List(SavedState& state);

 private:
  void Drive(const Region& region, const Buffer<int32_t>& phases, bool keeps_state);

  Device& device_;
  SparseTable table_;
  Region whole_;
  float* weights_;
  float* state_;
  int64_t slot_distance_;
  // The slots that change in a step without a gradient.
  int moving_slots_;
  // Empty if rows that a step misses stay as they are.
  std::optional<IdleStep> idle_;
  Buffer<int32_t> owners_;
  Buffer<int32_t> distinct_;
  Buffer<int32_t> row_phases_;
  Buffer<int32_t> place_phases_;
  Buffer<Drift> drifts_;
};

}  // namespace hone
