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

  // Stockfish master's threats and pawn pairs, by walking the board.
  static std::vector<int> Relations(const binpack::TrainingPosition& position, int side);

  // Rounds master's activations as its engine does. The next LossSum notes what each rounding and
  // clip did, and later ones repeat that, so that their differences pass straight through.
  void RoundActivations() { rounds_ = true; }

  std::map<std::string, std::vector<double>> tensors;

 private:
  std::vector<int> Features(const binpack::TrainingPosition& position, int side) const;
  std::vector<double> SumRows(const std::string& table, const std::vector<int>& features,
                              int width) const;
  std::vector<double> Dense(int layer, int bucket, const std::vector<double>& inputs) const;

  double MasterScore(const binpack::TrainingPosition& position) const;
  double Limit(double value, double top, double rounded) const;

  struct Note {
    double slope;
    double offset;
  };

  nnue::Architecture net_;
  bool rounds_ = false;
  mutable std::vector<Note> notes_;
  mutable size_t next_note_ = 0;
};

}  // namespace hone::testing
