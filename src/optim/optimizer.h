#pragma once

#include <vector>

#include "optim/optimizer_options.h"
#include "optim/parameters.h"
#include "optim/sparse_rows.h"

namespace hone {

class Exchange;
struct SavedState;

// Applies a stochastic rule to all parameters. It keeps no count of its own: a step is BeginStep,
// then work that may be replayed: CatchUp, the forward and backward passes, and Update.
class Optimizer {
 public:
  // `options` are finished ones. With `skip_non_finite`, a step whose loss or gradient is not
  // finite changes nothing, at the price of one more pass over the gradients.
  Optimizer(Device& device, Parameters& parameters, const OptimizerOptions& options,
            bool skip_non_finite = false, const std::vector<SparseTable>& tables = {});

  // Whether the rule can work on parts of the weights that cut through tensors.
  bool CanShard() const { return groups_.size() == 0 && sparse_.empty(); }
  // From now on it needs the gradients, and keeps the state, of only the weights that this rank
  // owns, and gets the other new weights from their owners. Update, Publish and Settle become
  // collective, and cannot be replayed.
  void Shard(Exchange& exchange);

  // Whether Update can take the gradients of tables in parts, and whether it can write copies. Ask
  // after Shard, and add either before the first Update.
  bool CanGather() const { return options_.gathers && PassesOnce(); }
  bool CanCopy() const { return sparse_.empty() && PassesOnce(); }
  void Gather(const GatheredGradient& gradient);
  // Each Update then leaves the copy as MakeCopy would.
  void Copy(const WeightCopy& copy);

  // Steps count from 1. The rule sees the gradients multiplied by `gradient_factor`.
  void BeginStep(int64_t step, double rate, double gradient_factor);
  // Brings the listed rows of the sparse tables up to date, so that they can be read.
  void CatchUp();
  // Updates the weights and clears the gradients. Both arguments are in device memory. Adds the
  // gradient's squared norm to *report (0 under --max-param-change), or a number that is not finite
  // if a gradient or a new weight is not.
  void Update(const double* loss, double* report);

  // Whether Publish would change the weights.
  bool publishes() const { return options_.method == Method::kRangerLite || !sparse_.empty(); }
  // Overwrites the weights with those that are to be validated and saved. Training can go on only
  // from the ones that were there before.
  void Publish();

  // Makes what List names complete.
  void Settle();
  void List(SavedState& state);
  // Both are in device memory.
  const StepScalars* scalars() const { return scalars_.device_data(); }
  const UpdateOutcome* outcome() const { return plan_.data(); }

 private:
  bool Defers() const { return *options_.max_change > 0 || groups_.size() > 0; }
  bool PassesOnce() const { return shards_ == nullptr && !Defers(); }
  void ChooseSparse(const Layout& layout, const std::vector<SparseTable>& tables);
  Region& TableAt(const Matrix& weights);
  void Divide();
  UpdateView View(const Region& region) const;
  void Plan(const double* loss);
  void Apply(double* report);
  void SumOverShards(double* value);
  void ShareWeights();
  template <class Op>
  void UpdateInGroups(const Op& update);

  Device& device_;
  Parameters& parameters_;
  OptimizerOptions options_;
  bool skip_non_finite_;
  double trained_weights_;
  // The tensors that need a pass of their own, and all passes in order.
  std::vector<Region> tables_;
  std::vector<Region> regions_;
  Buffer<BlockSettings> blocks_;
  // Empty unless some segment's change has a limit of its own.
  Buffer<ChangeGroup> groups_;
  Buffer<float> block_factors_;
  Buffer<UpdatePlan> plan_;
  Feed<StepScalars> scalars_;
  Buffer<float> state_;
  Buffer<float> slow_weights_;
  Buffer<float> mean_square_;
  std::vector<SparseRows> sparse_;
  Exchange* shards_ = nullptr;
};

}  // namespace hone
