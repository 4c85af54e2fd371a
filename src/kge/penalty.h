#pragma once

#include "kge/example_set.h"

namespace hone::kge {

// The loop divides a step's sums by its examples, so a penalty is multiplied by them.
struct PenaltyFactors {
  // Of this rank's share.
  float examples;
  // Of the whole batch.
  float examples_per_triple;
};

// The penalties of a batch, which are on the stored rows, without dropout.
class Penalty {
 public:
  // `factors` is in device memory.
  Penalty(const Pass& pass, const PenaltyOptions& options, const ExampleSet& examples,
          const PenaltyFactors* factors, float gradient_scale);

  bool counts_triples() const { return uses_.size() > 0; }
  // Call for each block of the batch, then Add.
  void Count(const QueryBlock& block) const;
  // Adds to the gradients, to the loss in metrics[0], and to metrics[1].
  void Add(double* metrics) const;

 private:
  void AddTable(std::string_view name, bool is_complex, float weight, const uint64_t* uses) const;
  void AddCore() const;

  Pass pass_;
  PenaltyOptions options_;
  const ExampleSet& examples_;
  const PenaltyFactors* factors_;
  float gradient_scale_;
  // Of the entities' rows, then of the relations'.
  Buffer<uint64_t> uses_;
  Buffer<double> sum_;
  Buffer<double> core_powers_;
  Buffer<float> core_factor_;
};

// What holds after every update: rows of length 1 where asked for, and angles in [-pi, pi).
class Constraints {
 public:
  Constraints(const Pass& pass, const PenaltyOptions& options);
  void Restore() const;

 private:
  void Normalize(std::string_view name, int power) const;

  Pass pass_;
  PenaltyOptions options_;
  Buffer<float> sums_;
};

}  // namespace hone::kge
