#pragma once

#include <unordered_map>

#include "commentary/positions.h"
#include "policy/frozen_network.h"

namespace hone::commentary {

// The frozen tower's outputs, on the device. It keeps those of the first positions that it is asked
// for, as many as its budget holds, and computes the others each time.
class TowerCache {
 public:
  // `most_subjects` is the size of a batch, for which it has room besides the budget. It allocates
  // for no more than `positions`.
  TowerCache(Device& device, const Model& tower, int most_subjects, uint64_t budget_bytes = 0,
             int64_t positions = 0);

  // Queues the tower's work on what is missing, and turns the subjects' numbers from those of
  // `positions` into places in encodings(), which hold until the next call. With a budget,
  // `positions` must be the same each time.
  void Place(const Positions& positions, std::span<Subject* const> subjects);

  // Always at one address.
  Matrix encodings() const { return outputs_.Cols(0, channels_); }
  int64_t capacity() const { return capacity_; }
  // Positions that went through the tower.
  int64_t computed() const { return computed_; }

 private:
  void Compute(const Positions& positions, std::span<const int32_t> numbers);

  Device& device_;
  int channels_;
  int piece_;
  int64_t capacity_;
  policy::FrozenNetwork tower_;
  policy::DeviceBatch input_;
  std::unique_ptr<Replayer> replayer_;
  Matrix piece_output_;
  // Places are given out in order. Those from capacity_ on last for one batch.
  MatrixBuffer outputs_;
  std::unordered_map<int32_t, int32_t> places_;
  int64_t computed_ = 0;
};

}  // namespace hone::commentary
