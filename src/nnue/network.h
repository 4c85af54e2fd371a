#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "nnue/head.h"
#include "nnue/sparse_layer.h"
#include "optim/sparse_table.h"

namespace hone::nnue {

// The net in floating point, on a device, for batches of up to `capacity` positions.
class Network {
 public:
  Network(Device& device, const Architecture& net, const Parameters& parameters, const Loss& loss,
          int capacity);

  // Room for the next batch, which Send passes to the device.
  std::span<binpack::TrainingPosition> Acquire();
  // `mean_weight` is that of a larger batch, of which this is a share. Batches that are replayed
  // must all have one, or none.
  void Send(int count, const Lambda& lambda, std::optional<double> mean_weight = {});

  // These add the batch's losses to *loss_sum, in device memory, and can be replayed.
  void Forward(double* loss_sum) { Run(loss_sum, false); }
  // Also sets the gradients, which must be zero, to kGradientScale times their sums.
  void ForwardAndBackward(double* loss_sum) { Run(loss_sum, true); }

  // As in Task. Forward still makes its copies.
  std::vector<WeightCopy> HandOverCopies();
  std::vector<GatheredGradient> HandOverGradients();

  // The tables, for an optimizer that visits only a batch's rows. ListRows queues the filling of
  // their lists, for the batch that was last sent.
  std::vector<hone::SparseTable> NewRowLists();
  void ListRows();

  // Keeps weights that are the sum of two tensors within their integer's range, by moving one
  // that is not frozen.
  void Constrain() const;

 private:
  // A batch goes through the sparse layer in passes, and a pass through the head in tiles.
  struct Plan {
    int pass_positions;
    Sharding head;
  };
  static Plan MakePlan(const Device& device, const Architecture& net, int capacity);

  void AddSparseLayers();
  void Run(double* loss_sum, bool backward);
  void Expand(int first, int count);
  void RunHead(int first, int count, double* loss_sum, bool backward);
  Tile MakeTile(int pass_start, int begin, int end) const;
  void DeriveBiasGradient() const;

  Device& device_;
  Architecture net_;
  Loss loss_;
  FeatureMap map_;
  const Parameters& parameters_;
  int capacity_;
  Plan plan_;
  int count_ = 0;
  std::vector<binpack::TrainingPosition> unsorted_;
  Feed<binpack::TrainingPosition> positions_;
  Feed<Lambda> lambda_;
  // Empty if all positions weigh the same.
  Buffer<double> mean_weight_;
  Feed<double> given_mean_weight_;
  bool mean_weight_is_given_ = false;
  Buffer<View> views_;
  Buffer<uint8_t> buckets_;
  MatrixBuffer accumulators_;
  MatrixBuffer psqt_;
  // Summed over the king buckets; empty if they are rows of some tensor's gradients.
  MatrixBuffer own_king_gradients_;
  std::unique_ptr<SparseLayer<View>> sparse_;
  // All three are empty in a net without relations.
  Buffer<RelationMap> relation_map_;
  Buffer<RelationView> relation_views_;
  std::unique_ptr<SparseLayer<RelationView>> relations_;
  std::vector<WeightCopy> copies_;
  bool step_makes_copies_ = true;
  Buffer<int32_t> listed_features_;
  Buffer<int32_t> listed_relations_;
  Head head_;
};

}  // namespace hone::nnue
