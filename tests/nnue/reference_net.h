#pragma once

// The float net and its loss in plain double precision, with none of the product's arithmetic.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "nnue/architecture.h"

namespace hone::testing {

class ReferenceNet {
 public:
  ReferenceNet(const nnue::Architecture& net, const Model& model);

  // In the engine's units.
  double Score(const binpack::TrainingPosition& position) const;
  // With the default loss of the net's style. The wide sum keeps differences of it exact.
  long double LossSum(std::span<const binpack::TrainingPosition> positions, double lambda) const;

  std::map<std::string, std::vector<double>> tensors;

 private:
  std::vector<int> Features(const binpack::TrainingPosition& position, int side) const;
  std::vector<double> SumRows(const std::string& table, const std::vector<int>& features,
                              int width) const;
  std::vector<double> Dense(int layer, int bucket, const std::vector<double>& inputs) const;

  nnue::Architecture net_;
};

}  // namespace hone::testing
