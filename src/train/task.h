#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/options.h"
#include "optim/gathered_gradient.h"
#include "optim/sparse_table.h"
#include "optim/update_outcome.h"
#include "optim/weight_copy.h"

namespace hone {

class Exchange;
struct Model;
struct SavedState;
struct Tensor;

// What one step adds up on the device is an array of doubles: the loss, then the task's other
// metrics, each summed over the batch.
struct TaskTraits {
  // TensorBoard tags, the loss first.
  std::vector<std::string> metrics = {"loss/overall loss"};
  // Those of validation, again with a loss first, if it measures other things than a step does.
  std::vector<std::string> validation_metrics = {};
  std::string rate_tag = "parameters/learning rate";
  // Whether the optimizer gets the mean gradient rather than the sum.
  bool divide_by_weight = true;
  // The gradients come multiplied by this, to keep 16-bit ones in range.
  float gradient_scale = 1;
  // Otherwise a step whose loss or gradient is not finite stops the job.
  bool skip_non_finite = false;
  // The job fails when it has skipped more than this share of all its steps.
  double most_skipped = 0.01;
  // The validated metric that decides which model is best, and when a plateau is reached.
  int selection_metric = 0;
  bool higher_is_better = false;
  // The task logs its own objective, so the loop leaves the training loss out of its progress and
  // its results.
  bool logs_own_loss = false;

  const std::vector<std::string>& Validated() const {
    return validation_metrics.empty() ? metrics : validation_metrics;
  }
};

struct Batch {
  // Batches of one shape queue the same operations on the same buffers.
  uint64_t shape = 0;
  // 0 on all ranks says that nothing is left, which only data of unknown length may do.
  int64_t examples = 0;
  // What the sums are over: examples, tokens or frames.
  double weight = 0;
  // For messages, such as "minibatch merged-3-16".
  std::string name = {};
};

struct StepResult {
  // From 1.
  int64_t step = 0;
  // Its examples and weight, like the sums, are those of all ranks.
  Batch batch;
  double rate = 0;
  // The task's metrics, summed over the batch's weight.
  std::vector<double> sums = {};
  // Not finite if a gradient or a new weight was not.
  double gradient_squares = 0;
  UpdateOutcome update = {};
};

struct Evaluation {
  // Means, in the order of TaskTraits::Validated.
  std::vector<double> metrics;
  int64_t examples = 0;
  // What the means are over, if that is not the examples.
  double weight = 0;
};

// A kind of model, as the training loop sees it. It works on Parameters that its caller owns.
class Task {
 public:
  virtual ~Task() = default;

  virtual TaskTraits traits() const = 0;
  // 0 if the length is unknown. The run then reads the data once, until nothing is left; or, if its
  // options need the length, it first calls CountPass.
  virtual double examples_per_pass() const = 0;
  // For batches that vary in size: how many calls of NextBatch a pass takes. 0 goes by the
  // examples.
  virtual int64_t batches_per_pass() const { return 0; }
  // Finds out those two, or fails if the data can be read only once. From then on NextBatch starts
  // another pass where one ends.
  virtual void CountPass(int64_t /*batch_size*/) {}
  // NextBatch must queue the filling of their lists of rows.
  virtual std::vector<SparseTable> sparse_tables() const { return {}; }
  // The loop calls each of these once, before the first Step, or never.
  // Step no longer makes the copies that this returns: the update writes them, and the loop makes
  // them again after anything else. Validate must still make its own. A copy of what Commit or
  // AfterUpdate changes cannot be handed over; the run would fail.
  virtual std::vector<WeightCopy> HandOverCopies() { return {}; }
  // Only the update will read the gradients, right after Step. Step may leave these in parts.
  virtual std::vector<GatheredGradient> HandOverGradients() { return {}; }

  // Moves on by `examples`, which is the batch of all ranks together, and queues the upload of this
  // rank's share of them. That is what it describes; if the share is empty, no Step follows. Ranks
  // call this together, except under --async. `progress` runs from 0 at the first step to 1 at the
  // last, for schedules of the task's own.
  virtual Batch NextBatch(int64_t examples, double progress) = 0;
  // Adds that batch's gradients to Parameters::gradients, which must be zero, and its metrics to
  // `metrics`. It only queues device work, so it can be replayed.
  virtual void Step(double* metrics) = 0;
  // Sums over all ranks what Step has left for Commit, such as the statistics of batch norm, so
  // that their weights stay the same. It is never replayed, and comes before every Commit of ranks
  // that sum their gradients, even that of a rank whose share was empty.
  virtual void Pool(Exchange& /*exchange*/) {}
  // Queues, after the update and as part of the step, what the model changes by itself. `outcome`
  // is in device memory. OWL-QN, which has no such updates, calls neither this nor Report.
  virtual void Commit(const UpdateOutcome* /*outcome*/) {}
  // Restores constraints that are not a plain clamp. Replayed with the step, and also called on
  // averaged weights before they are validated or saved.
  virtual void AfterUpdate() {}
  // Called, after AfterUpdate, on weights that are validated or saved although no step ran with
  // them, such as an average. Measures again what depends on the weights, and must not change the
  // run.
  virtual void Refresh() {}
  // Gets every step's result in order, skipped ones too, possibly many steps later. None is
  // outstanding at a checkpoint or at LogSummary.
  virtual void Report(const StepResult& /*result*/) {}

  virtual int64_t validation_examples() const = 0;
  // Scores validation examples [first, first + count) with the weights as they are now. It must
  // leave Parameters::gradients alone: the loop may have parked the raw weights there. Ranks share
  // the examples out, so it must not talk to the others.
  virtual Evaluation Validate(int64_t first, int64_t count) = 0;

  // The place after the last batch taken, as text. It is the same on all ranks, and holds for any
  // number of them and any size of batch.
  virtual std::string Cursor() const = 0;
  virtual void Seek(const std::string& cursor) = 0;
  // What must be the same for a run to resume, by name: the data by its content, and the options
  // that shape batches and loss. Asked only if the run has a place for checkpoints.
  virtual OptionValues Identity() const = 0;
  // Lists what checkpoints must hold besides weights and cursor, such as a preconditioner.
  virtual void List(SavedState& /*state*/) {}
  // Brings what was listed up to date, before each checkpoint. It must not change the run.
  virtual void Settle() {}
  // The tensors that a checkpoint's model has besides the parameters, given those of the last one.
  virtual std::span<const Tensor> Untrained(std::span<const Tensor> before) { return before; }

  virtual void LogSummary() const {}
  // Puts into the trained model, before it is written, what only the whole run can tell.
  virtual void Complete(Model& /*trained*/) const {}
};

}  // namespace hone
