#pragma once

#include <map>
#include <string>

#include "optim/parameters.h"
#include "policy/norm_kernels.h"

namespace hone {
class Exchange;
}

namespace hone::policy {

// The means and variances that a batch had, for all of a network's norms.
class BatchStatistics {
 public:
  BatchStatistics(Device& device, const Parameters& parameters);

  // By the name of the moving tensor.
  float* Of(const std::string& name) const { return values_.data() + starts_.at(name); }
  // Not to be replayed.
  void SetShare(float share);
  // Turns those of this rank's `rows` into those of all ranks' rows together. Not to be replayed.
  void Pool(Exchange& exchange, int64_t rows) const;
  // Moves the moving statistics that share of the way to these. `outcome` may be null.
  void Apply(const UpdateOutcome* outcome) const;

 private:
  Device& device_;
  const Parameters& parameters_;
  std::map<std::string, int64_t> starts_;
  Buffer<int64_t> offsets_;
  // All means, and then all variances.
  Buffer<float> values_;
  Buffer<double> pooled_;
  Feed<float> share_;
  float sent_share_ = -1;
};

// A batch norm and its ReLU, over `width` columns of which some may be padding. Each direction
// measures all parts of a batch, fits, and then applies the result.
class Norm {
 public:
  Norm(Device& device, const Parameters& parameters, std::string layer, int width, int most_parts);

  // First adds `shortcut`, which may be empty, to `input`.
  void Measure(int part, const Matrix& input, const Matrix& shortcut) const;
  // By what was measured, which it records; or by the moving statistics, if `record` is null.
  // `tile_sums`, unless empty, is what a fused convolution has measured of the only part.
  void Fit(const BatchStatistics* record, int parts = 0, int64_t rows = 0,
           const Matrix& tile_sums = {}) const;
  void Activate(const Matrix& input, const Matrix& output) const;

  // First adds `other_gradient`, which may be empty, to `output_gradient`.
  void MeasureGradient(int part, const Matrix& input, const Matrix& output_gradient,
                       const Matrix& other_gradient) const;
  // Adds to the gradients of gamma and beta.
  void FitGradient(int parts, int64_t rows, const Matrix& tile_sums = {}) const;
  // The two gradients may be the same matrix.
  void Backward(const Matrix& input, const Matrix& output_gradient, const Matrix& input_gradient,
                Write write) const;

  Coefficients coefficients() const { return {coefficients_.data(), width_}; }

 private:
  float* Weights(const char* tensor) const {
    return parameters_.Weights(layer_ + tensor).FloatRow(0);
  }
  double* SumsOf(int64_t part) const { return sums_.data() + part * 2 * width_; }
  template <class Op>
  void RunFit(const Op& fit, const Matrix& tile_sums) const;

  Device& device_;
  const Parameters& parameters_;
  std::string layer_;
  int channels_;
  int width_;
  Buffer<double> sums_;
  Buffer<float> coefficients_;
};

}  // namespace hone::policy
