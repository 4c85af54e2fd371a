#pragma once

#include <array>
#include <optional>

#include "base/ranks.h"
#include "kge/candidates.h"
#include "kge/penalty.h"

namespace hone::kge {

// The loss and the penalties of a batch, and their gradients.
class Objective {
 public:
  // Without `training` there is no dropout and no backward pass.
  Objective(Device& device, const Architecture& net, const Parameters& parameters,
            const ExampleSet& examples, const ObjectiveOptions& options, int64_t batch_size,
            bool training);

  // The gradients come multiplied by this.
  float gradient_scale() const { return gradient_scale_; }

  // As Task::HandOverCopies.
  std::vector<WeightCopy> HandOverCopies();

  // Queues the upload of a share of a batch, whose dropout masks follow from `noise`, and returns
  // its shape. The results of all shares add up to those of the batch.
  uint64_t Send(std::span<const int32_t> batch, Share share, uint64_t noise);
  // Adds the share's loss with penalties to metrics[0], and the penalties to metrics[1], each times
  // the number of examples. It only queues device work, which is the same for batches of one shape.
  void Run(double* metrics);
  void Constrain() const { constraints_.Restore(); }

 private:
  // A batch on the device is this, the length of each group's list, and then the lists of ids.
  struct BatchHeader {
    uint64_t noise;
    PenaltyFactors factors;
  };

  struct GroupRows {
    // A GPU pads a list to `usual` rows, or in the rare batch where those are too few, to `most`.
    int64_t usual;
    int64_t most;
    // In the present batch.
    int64_t padded = 0;
  };

  static std::vector<GroupRows> PlanRows(const ExampleSet& examples, int64_t batch_size);
  size_t FeedBytes() const;
  const BatchHeader* header() const;
  void RunBlock(const QueryBlock& block, Candidates& candidates, double* loss);

  const ExampleSet& examples_;
  ObjectiveOptions options_;
  std::vector<GroupRows> rows_;
  std::vector<std::vector<int32_t>> lists_;
  std::unique_ptr<ByteFeed> feed_;
  Pass pass_;
  float gradient_scale_;
  std::unique_ptr<Encoder> encoder_;
  // Both are indexed by whether a relation is predicted.
  std::array<int64_t, 2> sub_batch_rows_ = {};
  std::array<std::optional<Candidates>, 2> candidates_;
  Penalty penalty_;
  Constraints constraints_;
};

}  // namespace hone::kge
