#include "nnue/reference_net.h"

#include <algorithm>
#include <cmath>

namespace hone::testing {
namespace {

using binpack::TrainingPosition;
using nnue::Activation;

double Clip(double value) { return std::clamp(value, 0.0, 1.0); }
double Sigmoid(double value) { return 1 / (1 + std::exp(-value)); }

double WinRate(double score, double offset, double scaling) {
  return (1 + Sigmoid((score - offset) / scaling) - Sigmoid((-score - offset) / scaling)) / 2;
}

std::vector<double> Activate(std::vector<double> values, Activation activation, double scale = 1) {
  for (double& value : values) {
    value = activation == Activation::kScrelu ? Clip(value) * Clip(value) : Clip(value);
  }
  if (activation == Activation::kPairwise) {
    const size_t half = values.size() / 2;
    for (size_t i = 0; i < half; ++i) values[i] *= values[i + half] * scale;
    values.resize(half);
  }
  return values;
}

}  // namespace

ReferenceNet::ReferenceNet(const nnue::Architecture& net, const Model& model) : net_(net) {
  for (const Tensor& tensor : model.tensors) {
    tensors[tensor.name].assign(tensor.floats().begin(), tensor.floats().end());
  }
}

std::vector<int> ReferenceNet::Features(const TrainingPosition& position, int side) const {
  const int own_king = position.KingSquare(side);
  const bool mirrored = net_.is_stockfish() ? own_king % 8 < 4 : net_.mirror && own_king % 8 >= 4;
  const int flip = (side == 1 ? 56 : 0) ^ (mirrored ? 7 : 0);
  const int rank = (own_king ^ flip) / 8;
  const int file = (own_king ^ flip) % 8;
  int bank = 0;
  if (net_.is_stockfish()) {
    bank = 4 * (7 - rank) + (7 - file);
  } else if (!net_.king_buckets.empty()) {
    bank = net_.king_buckets.at((net_.mirror ? 4 : 8) * rank + file);
  }
  std::vector<int> features;
  for (int square = 0; square < 64; ++square) {
    const int type = position.TypeAt(square);
    if (type == chess::kNoPiece) continue;
    const int enemy = (position.IsTheirs(square) ? 1 : 0) ^ side;
    const int plane = net_.is_stockfish() ? 2 * type + enemy : 6 * enemy + type;
    features.push_back(768 * bank + 64 * plane + (square ^ flip));
  }
  return features;
}

std::vector<double> ReferenceNet::SumRows(const std::string& table,
                                          const std::vector<int>& features, int width) const {
  std::vector<double> sum(width);
  if (tensors.contains(table + ".bias")) sum = tensors.at(table + ".bias");
  const std::vector<double>& weights = tensors.at(table + ".weight");
  const double* factor = net_.factorizer ? tensors.at(table + ".factor").data() : nullptr;
  for (const int feature : features) {
    for (int i = 0; i < width; ++i) {
      sum[i] += weights[feature * width + i] + (factor ? factor[feature % 768 * width + i] : 0);
    }
  }
  return sum;
}

std::vector<double> ReferenceNet::Dense(int layer, int bucket,
                                        const std::vector<double>& inputs) const {
  const std::string name = "dense" + std::to_string(layer);
  std::vector<double> outputs(tensors.at(name + ".bias").size() / net_.output_buckets);
  const auto add = [&](const std::string& prefix, size_t first_row) {
    const std::vector<double>& weights = tensors.at(prefix + "weight");
    for (size_t out = 0; out < outputs.size(); ++out) {
      outputs[out] += tensors.at(prefix + "bias")[first_row + out];
      for (size_t in = 0; in < inputs.size(); ++in) {
        outputs[out] += weights[(first_row + out) * inputs.size() + in] * inputs[in];
      }
    }
  };
  add(name + ".", bucket * outputs.size());
  if (tensors.contains(name + ".shared_bias")) add(name + ".shared_", 0);
  return outputs;
}

double ReferenceNet::Score(const TrainingPosition& position) const {
  const int pieces = position.PieceCount();
  const int bucket = net_.is_stockfish()
                         ? (pieces - 1) / 4
                         : (pieces - 2) / static_cast<int>(std::ceil(32.0 / net_.output_buckets));
  std::vector<double> values;
  double psqt = 0;
  for (const int side : {0, 1}) {
    const std::vector<int> features = Features(position, side);
    const std::vector<double> half =
        Activate(SumRows("features", features, net_.width), net_.activation,
                 net_.is_stockfish() ? 127. / 128 : 1);
    values.insert(values.end(), half.begin(), half.end());
    if (net_.is_stockfish()) psqt += SumRows("psqt", features, 8)[bucket] * (0.5 - side);
  }
  values = Dense(1, bucket, values);
  if (!net_.is_stockfish()) {
    for (size_t i = 0; i < net_.hidden.size(); ++i) {
      values = Dense(i + 2, bucket, Activate(values, net_.hidden_activation));
    }
    return net_.eval_scale * values[0];
  }
  const size_t kept = values.size() - 1;
  std::vector<double> doubled(2 * kept);
  for (size_t i = 0; i < kept; ++i) {
    doubled[i] = std::min(1.0, values[i] * values[i] * 127 / 128);
    doubled[kept + i] = Clip(values[i]);
  }
  const double last = Dense(3, bucket, Activate(Dense(2, bucket, doubled), Activation::kCrelu))[0];
  return 600 * (last + values.back() + psqt);
}

long double ReferenceNet::LossSum(std::span<const TrainingPosition> positions,
                                  double lambda) const {
  long double sum = 0;
  for (const TrainingPosition& position : positions) {
    const double score = Score(position);
    const double from_result = (1 - lambda) * (position.result + 1) / 2;
    if (net_.is_stockfish()) {
      const double target = lambda * WinRate(position.score, 270, 380) + from_result;
      sum += std::pow(std::abs(target - WinRate(score, 270, 340)), 2.5);
    } else {
      const double target =
          lambda * Sigmoid(double{position.score} / net_.eval_scale) + from_result;
      sum += std::pow(Sigmoid(score / net_.eval_scale) - target, 2);
    }
  }
  return sum;
}

}  // namespace hone::testing
