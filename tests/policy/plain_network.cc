#include "plain_network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hone::policy::plain {
namespace {

using games::kPolicySize;
using games::kSquares;

Values Expand(const games::SampleBatch& batch) {
  Values input;
  for (const games::Planes& planes : batch.planes) {
    for (int square = 0; square < kSquares; ++square) {
      for (int plane = 0; plane < 108; ++plane) input.push_back(planes.words[plane] >> square & 1);
      input.push_back(planes.words[108] / 99.0);
    }
  }
  return input;
}

struct Runner {
  const Tensors& weights;
  Statistics statistics;
  Tensors used = {};

  void Measure(const Values& input, const std::string& layer, size_t channels) {
    Values& mean = used[layer + "/moving_mean_0"] = Values(channels);
    Values& variance = used[layer + "/moving_variance_0"] = Values(channels);
    const double rows = static_cast<double>(input.size()) / channels;
    for (size_t i = 0; i < input.size(); ++i) mean[i % channels] += input[i] / rows;
    for (size_t i = 0; i < input.size(); ++i) {
      variance[i % channels] += std::pow(input[i] - mean[i % channels], 2) / (rows - 1);
    }
  }

  Values Act(Values values, const std::string& layer) {
    const Values& gamma = weights.at(layer + "/gamma_0");
    const Values& beta = weights.at(layer + "/beta_0");
    const bool own = statistics == Statistics::kOfBatch;
    if (own) Measure(values, layer, gamma.size());
    const Values& mean = (own ? used : weights).at(layer + "/moving_mean_0");
    const Values& variance = (own ? used : weights).at(layer + "/moving_variance_0");
    const double bias = own ? 1 - static_cast<double>(gamma.size()) / values.size() : 1;
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t channel = i % gamma.size();
      const double normal =
          (values[i] - mean[channel]) / std::sqrt(variance[channel] * bias + 1e-3);
      values[i] = std::max(0.0, gamma[channel] * normal + beta[channel]);
    }
    return values;
  }

  Values Conv(const Values& input, const std::string& layer, int inputs, int side) const {
    return Convolve(input, weights.at(layer + "/kernel_0"), inputs, side);
  }

  Values Dense(const Values& input, const std::string& layer) const {
    const Values& kernel = weights.at(layer + "/kernel_0");
    const Values& bias = weights.at(layer + "/bias_0");
    const size_t inputs = kernel.size() / bias.size();
    Values output;
    for (size_t row = 0; row < input.size(); row += inputs) {
      for (size_t unit = 0; unit < bias.size(); ++unit) {
        output.push_back(std::inner_product(&input[row], &input[row] + inputs,
                                            &kernel[unit * inputs], bias[unit]));
      }
    }
    return output;
  }

  Values Value(const Architecture& net, const Values& tower, const std::string& head,
               const std::string& output) {
    const Values squares =
        Act(Conv(tower, head + "/conv2d_1", net.channels, 1), head + "/batchnorm");
    Values hidden = Dense(squares, head + "/dense_" + std::to_string(net.value_width));
    for (double& unit : hidden) unit = std::max(0.0, unit);
    Values values = Dense(hidden, output);
    for (double& value : values) value = std::tanh(value);
    return values;
  }
};

Values LogSoftmax(const Values& logits, size_t position, double temperature) {
  Values logs(kPolicySize);
  double sum = 0;
  for (int move = 0; move < kPolicySize; ++move) {
    logs[move] = logits[position * kPolicySize + move] / temperature;
    sum += std::exp(logs[move]);
  }
  const double log_sum = std::log(sum);
  for (double& log : logs) log -= log_sum;
  return logs;
}

int ArgMax(const Values& values) { return std::ranges::max_element(values) - values.begin(); }

}  // namespace

Tensors TensorsOf(const Model& model) {
  Tensors tensors;
  for (const Tensor& tensor : model.tensors) {
    tensors[tensor.name].assign(tensor.floats().begin(), tensor.floats().end());
  }
  return tensors;
}

Values Convolve(const Values& input, const Values& kernel, int inputs, int side) {
  const size_t outputs = kernel.size() / (side * side * inputs);
  const size_t rows = input.size() / inputs;
  Values output(rows * outputs);
  for (size_t row = 0; row < rows; ++row) {
    for (int tap = 0; tap < side * side; ++tap) {
      const int rank = static_cast<int>(row % kSquares / 8) + tap / side - side / 2;
      const int file = static_cast<int>(row % 8) + tap % side - side / 2;
      if (rank < 0 || rank > 7 || file < 0 || file > 7) continue;
      const double* cell = &input[(row / kSquares * kSquares + rank * 8 + file) * inputs];
      for (size_t out = 0; out < outputs; ++out) {
        output[row * outputs + out] += std::inner_product(
            cell, cell + inputs, &kernel[(out * side * side + tap) * inputs], 0.0);
      }
    }
  }
  return output;
}

Pass Run(const Architecture& net, const Tensors& weights, const games::SampleBatch& batch,
         Statistics statistics) {
  Runner run = {weights, statistics};
  const std::string width = std::to_string(net.channels);
  const auto conv3 = [&](const Values& input, const std::string& prefix) {
    return run.Conv(input, prefix + width, net.channels, 3);
  };
  Values x =
      run.Act(run.Conv(Expand(batch), "initial/conv2d_" + width, 109, 3), "initial/batchnorm");
  for (int index = 0; index < net.blocks; ++index) {
    const std::string block = "residual_" + std::to_string(index);
    Values y = conv3(index == 0 ? x : run.Act(x, block + "/batchnorm_0"), block + "/conv2d_0_");
    y = conv3(run.Act(y, block + "/batchnorm_1"), block + "/conv2d_1_");
    std::ranges::transform(x, y, x.begin(), std::plus());
  }
  Pass pass;
  pass.tower = run.Act(x, "tower/batchnorm");
  pass.values = run.Value(net, pass.tower, "value", "OutputValue");
  pass.search_values = run.Value(net, pass.tower, "mcts_value", "OutputMctsValue");
  const Values by_square =
      run.Dense(run.Act(conv3(pass.tower, "policy/conv2d_"), "policy/batchnorm"), "OutputPolicy");
  for (size_t position = 0; position < batch.planes.size(); ++position) {
    for (int move = 0; move < kPolicySize; ++move) {
      pass.logits.push_back(by_square[position * kPolicySize + move % 64 * 73 + move / 64]);
    }
  }
  pass.statistics = run.used;
  return pass;
}

Values Metrics(const Pass& pass, const Pass* teacher, const games::SampleBatch& batch,
               const LossOptions& options) {
  Values sums(Metric::kCountWithTeacher);
  double soft_entropy = 0;
  for (size_t position = 0; position < batch.targets.size(); ++position) {
    const games::Targets& target = batch.targets[position];
    sums[Metric::kValue] += std::pow(pass.values[position] - target.result, 2);
    sums[Metric::kSearchValue] +=
        target.search_weight * std::pow(pass.search_values[position] - target.search_value, 2);
    Values shares(kPolicySize);
    for (int i = target.policy_begin; i < target.policy_end; ++i) {
      shares[batch.policy[i].move] = batch.policy[i].share;
    }
    const Values logs = LogSoftmax(pass.logits, position, 1);
    sums[Metric::kAccuracy] += ArgMax(logs) == ArgMax(shares) ? 1 : 0;
    sums[Metric::kHardCrossEntropy] -=
        std::inner_product(shares.begin(), shares.end(), logs.begin(), 0.0);
    if (teacher == nullptr) continue;
    const Values soft = LogSoftmax(pass.logits, position, options.temperature);
    const Values taught = LogSoftmax(teacher->logits, position, options.temperature);
    for (int move = 0; move < kPolicySize; ++move) {
      soft_entropy -= std::exp(taught[move]) * soft[move];
      sums[Metric::kDivergence] += std::exp(taught[move]) * (taught[move] - soft[move]);
    }
  }
  const double share = teacher == nullptr ? 0 : options.distillation_weight;
  sums[Metric::kPolicy] = share * std::pow(options.temperature, 2) * soft_entropy +
                          (1 - share) * sums[Metric::kHardCrossEntropy];
  sums[Metric::kTotal] = options.value_weight * sums[Metric::kValue] +
                         options.search_value_weight * sums[Metric::kSearchValue] +
                         options.policy_weight * sums[Metric::kPolicy];
  if (teacher == nullptr) sums.resize(Metric::kCountWithoutTeacher);
  return sums;
}

}  // namespace hone::policy::plain
