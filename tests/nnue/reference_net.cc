#include "nnue/reference_net.h"

#include <algorithm>
#include <array>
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

// Types are 0 to 4; a pawn of side 0 moves up.
bool Attacks(int side, int type, int from, int to, uint64_t occupied) {
  const int up = to / 8 - from / 8;
  const int across = to % 8 - from % 8;
  if (type == 0) return from >= 8 && from < 56 && up == 1 - 2 * side && std::abs(across) == 1;
  if (type == 1) return std::abs(up * across) == 2;
  const bool fits =
      (type != 3 && std::abs(up) == std::abs(across)) || (type != 2 && up * across == 0);
  if (!fits || from == to) return false;
  const int step = (to - from) / std::max(std::abs(up), std::abs(across));
  for (int square = from + step; square != to; square += step) {
    if ((occupied >> square & 1) != 0) return false;
  }
  return true;
}

// Side, type, square of the attacker, and the same of the target, to the number of the feature.
std::map<std::array<int, 6>, int> NumberThreats() {
  const std::vector<std::vector<int>> targets = {
      {1, 3}, {0, 1, 2, 3, 4}, {0, 1, 2, 3}, {0, 1, 2, 3}, {0, 1, 2, 3, 4}};
  std::map<std::array<int, 6>, int> numbers;
  for (int attacker = 0; attacker < 10; ++attacker) {
    const int side = attacker / 5;
    const int type = attacker % 5;
    for (const int target_side : {0, 1}) {
      for (const int target : targets[type]) {
        for (int pair = 0; pair < 64 * 64; ++pair) {
          if (!Attacks(side, type, pair / 64, pair % 64, 0)) continue;
          const int number = numbers.size();
          numbers[{side, type, pair / 64, target_side, target, pair % 64}] = number;
        }
      }
    }
  }
  return numbers;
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
  const double* factor =
      tensors.contains(table + ".factor") ? tensors.at(table + ".factor").data() : nullptr;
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

std::vector<int> ReferenceNet::Relations(const TrainingPosition& position, int side) {
  static const auto numbers = NumberThreats();
  const int flip = (side == 1 ? 56 : 0) ^ (position.KingSquare(side) % 8 >= 4 ? 7 : 0);
  std::vector<std::array<int, 3>> pieces;
  uint64_t occupied = 0;
  for (int square = 0; square < 64; ++square) {
    const int type = position.TypeAt(square ^ flip);
    if (type == chess::kNoPiece) continue;
    occupied |= uint64_t{1} << square;
    if (type != chess::kKing)
      pieces.push_back({position.IsTheirs(square ^ flip) ^ side, type, square});
  }
  std::vector<int> features;
  for (const auto& [owner, type, from] : pieces) {
    for (const auto& [other_owner, other, to] : pieces) {
      if (Attacks(owner, type, from, to, occupied) && (type != other || from > to)) {
        const auto found = numbers.find({owner, type, from, other_owner, other, to});
        if (found != numbers.end()) features.push_back(found->second);
      }
      const int high = 48 * owner + from - 8;
      const int low = 48 * other_owner + to - 8;
      if (type == 0 && other == 0 && high > low && std::abs(from % 8 - to % 8) <= 1) {
        features.push_back(numbers.size() + high * (high - 1) / 2 + low);
      }
    }
  }
  return features;
}

// `value` clipped to (0, top), or with rounding `rounded` clipped. An infinite top clips nothing.
double ReferenceNet::Limit(double value, double top, double rounded) const {
  const double bottom = std::isinf(top) ? -top : 0;
  if (!rounds_) return std::clamp(value, bottom, top);
  if (next_note_ == notes_.size()) {
    const double slope = value > bottom && value < top ? 1 : 0;
    notes_.push_back({slope, std::clamp(rounded, bottom, top) - slope * value});
  }
  const Note note = notes_[next_note_++];
  return note.slope * value + note.offset;
}

double ReferenceNet::MasterScore(const TrainingPosition& position) const {
  const int bucket = (position.PieceCount() - 1) / 4;
  const auto down = [&](double value, double top) {
    return Limit(value, top, std::floor(128 * value + 1e-7) / 128);
  };
  const auto square_and_clip = [&](const std::vector<double>& sums) {
    std::vector<double> both(2 * sums.size());
    for (size_t i = 0; i < sums.size(); ++i) {
      both[i] = down(sums[i] * sums[i], 127. / 128);
      both[sums.size() + i] = down(sums[i], 127. / 128);
    }
    return both;
  };
  std::vector<double> products;
  double psqt = 0;
  for (const int side : {0, 1}) {
    const std::vector<int> pieces = Features(position, side);
    const std::vector<int> relations = Relations(position, side);
    std::vector<double> sums = SumRows("features", pieces, net_.width);
    const std::vector<double> more = SumRows("relations", relations, net_.width);
    for (int i = 0; i < net_.width; ++i)
      sums[i] = Limit(sums[i] + more[i], 255. / 256, sums[i] + more[i]);
    for (int i = 0; i < net_.width / 2; ++i) {
      products.push_back(down(sums[i] * sums[i + net_.width / 2], INFINITY));
    }
    psqt += (SumRows("psqt", pieces, 8)[bucket] + SumRows("relation_psqt", relations, 8)[bucket]) *
            (0.5 - side);
  }
  const std::vector<double> first = Dense(1, bucket, products);
  std::vector<double> joined = square_and_clip(first);
  for (const double value : square_and_clip(Dense(2, bucket, joined))) joined.push_back(value);
  const double output = Dense(3, bucket, joined)[0] + first[first.size() - 2] - first.back();
  return 600 * (Limit(output, INFINITY, std::trunc(output * 9600) / 9600) + psqt);
}

double ReferenceNet::Score(const TrainingPosition& position) const {
  if (net_.style == nnue::Style::kStockfishMaster) return MasterScore(position);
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
  next_note_ = 0;
  for (const TrainingPosition& position : positions) {
    const double score = Score(position);
    const double from_result = (1 - lambda) * (position.result + 1) / 2;
    if (net_.is_stockfish()) {
      double data = position.score;
      if (net_.style == nnue::Style::kStockfishMaster && std::abs(data) >= 31755) {
        data =
            std::copysign(4000 + 4000 * std::pow(0.85, std::max(0., 32000 - std::abs(data))), data);
      }
      const double target = lambda * WinRate(data, 270, 380) + from_result;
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
