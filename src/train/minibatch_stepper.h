#pragma once

#include "train/kept_copies.h"
#include "train/updater.h"

namespace hone {

// Steps whose gradients and update are all this process's own. Ranks build on it.
class MinibatchStepper : public Stepper {
 public:
  explicit MinibatchStepper(const StepperInputs& inputs);

  Outcome Step(int64_t done) override;
  std::vector<StepResult> Collect() override;
  void Observe(double loss) override { updater_.Observe(loss); }
  bool publishes() const override { return updater_.publishes(); }
  void Publish() override;
  void Settle(std::string& /*cursor*/) override { updater_.optimizer().Settle(); }
  void List(SavedState& state) override { updater_.List(state); }

 protected:
  // The weight of the gradients that this rank's update will see.
  virtual double WeightOfUpdate(const Batch& /*own*/, const Batch& all) const { return all.weight; }
  // Queues a step whose scalars have been sent.
  virtual void Queue(const Batch& own);
  // Turns the results of this rank's steps into those of the job.
  virtual void Combine(std::vector<StepResult>& /*results*/) {}

  void QueueUpdate();
  void QueueEnd(bool commits);

  StepperInputs in_;
  Updater updater_;
  int64_t metric_count_;
  // The task's metrics, then the optimizer's report.
  Buffer<double> sums_;
  std::unique_ptr<Replayer> replayer_;
  KeptCopies copies_;

 private:
  void Fuse();

  bool fused_ = false;
  Buffer<double> ring_;
  Buffer<UpdateOutcome> outcome_ring_;
  std::vector<StepResult> queued_;
};

}  // namespace hone
