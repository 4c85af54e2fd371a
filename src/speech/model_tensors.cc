#include "speech/model_tensors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kaldi/node_lines.h"

namespace hone::speech {
namespace {

using kaldi::Component;

constexpr const char* kEncodingNote = "encoding";

bool IsBatchNorm(const Component& component) {
  return component.type == kaldi::ComponentType::kBatchNorm;
}

bool HasStatistics(const Component& component) {
  return IsBatchNorm(component) || component.IsActivation();
}

Shape StatisticsShape(const Component& of) {
  return IsBatchNorm(of) ? Shape{BatchNormRows::kRows, of.block_dim}
                         : Shape{ActivationRows::kRows, of.output_dim};
}

DenseMatrix ZeroSums(const Component& of) {
  const Shape shape = StatisticsShape(of);
  return {static_cast<int>(shape[0]), static_cast<int>(shape[1]),
          std::vector<float>(ElementCount(shape))};
}

DenseMatrix BatchNormSums(const Component& of) {
  DenseMatrix sums = ZeroSums(of);
  for (int col = 0; col < sums.cols; ++col) {
    const double mean = of.mean[col];
    sums.Row(BatchNormRows::kCount)[col] = of.count;
    sums.Row(BatchNormRows::kSum)[col] = of.count * mean;
    sums.Row(BatchNormRows::kSquares)[col] = of.count * (of.variance[col] + mean * mean);
  }
  return sums;
}

DenseMatrix ActivationSums(const Component& of) {
  const kaldi::ActivationStatistics& seen = of.activation;
  DenseMatrix sums = ZeroSums(of);
  const auto total = [&](double mean) { return seen.count * mean; };
  std::ranges::fill(sums.Row(ActivationRows::kCount), seen.count);
  std::ranges::transform(seen.value_mean, sums.Row(ActivationRows::kValues).begin(), total);
  std::ranges::transform(seen.derivative_mean, sums.Row(ActivationRows::kDerivatives).begin(),
                         total);
  std::ranges::fill(sums.Row(ActivationRows::kGradientCount), seen.gradient_count);
  std::ranges::transform(seen.gradient_rms, sums.Row(ActivationRows::kGradientSquares).begin(),
                         [&](double rms) { return seen.gradient_count * rms * rms; });
  sums.Row(ActivationRows::kRepaired)[0] = seen.dims_repaired;
  sums.Row(ActivationRows::kProcessed)[0] = seen.dims_processed;
  return sums;
}

DenseMatrix SumsOf(const Component& component) {
  return IsBatchNorm(component) ? BatchNormSums(component) : ActivationSums(component);
}

double MeanOf(double sum, double count) { return count > 0 ? sum / count : 0; }

void SetBatchNorm(Component& component, const DenseMatrix& sums) {
  component.count = sums.Row(BatchNormRows::kCount)[0];
  for (int col = 0; col < sums.cols; ++col) {
    const double mean = MeanOf(sums.Row(BatchNormRows::kSum)[col], component.count);
    const double square = MeanOf(sums.Row(BatchNormRows::kSquares)[col], component.count);
    component.mean[col] = mean;
    component.variance[col] = std::max(square - mean * mean, 0.0);
  }
}

// A vector that was empty stays so until something is added to it.
void SetMeans(std::vector<float>& means, std::span<const float> sums, double count) {
  if (means.empty() && std::ranges::all_of(sums, [](float sum) { return sum == 0; })) return;
  means.resize(sums.size());
  std::ranges::transform(sums, means.begin(), [&](float sum) { return MeanOf(sum, count); });
}

void SetActivation(Component& component, const DenseMatrix& sums) {
  kaldi::ActivationStatistics& seen = component.activation;
  seen.count = sums.Row(ActivationRows::kCount)[0];
  SetMeans(seen.value_mean, sums.Row(ActivationRows::kValues), seen.count);
  SetMeans(seen.derivative_mean, sums.Row(ActivationRows::kDerivatives), seen.count);
  seen.gradient_count = sums.Row(ActivationRows::kGradientCount)[0];
  SetMeans(seen.gradient_rms, sums.Row(ActivationRows::kGradientSquares), seen.gradient_count);
  for (float& square : seen.gradient_rms) square = std::sqrt(std::max(square, 0.0F));
  const auto total = [&](int row) {
    return std::accumulate(sums.Row(row).begin(), sums.Row(row).end(), 0.0);
  };
  seen.dims_repaired = total(ActivationRows::kRepaired);
  seen.dims_processed = total(ActivationRows::kProcessed);
}

void SetStatistics(Component& component, std::span<const float> values) {
  DenseMatrix sums = SumsOf(component);
  // Going back from sums would round those that have not changed.
  if (std::ranges::equal(sums.values, values)) return;
  sums.values.assign(values.begin(), values.end());
  IsBatchNorm(component) ? SetBatchNorm(component, sums) : SetActivation(component, sums);
}

std::string DescribeShape(const Component& component) {
  std::string text = fmt::format("{} input-dim={} output-dim={}", kaldi::NameOf(component.type),
                                 component.input_dim, component.output_dim);
  if (component.block_dim != component.input_dim) {
    text += fmt::format(" block-dim={}", component.block_dim);
  }
  if (component.type == kaldi::ComponentType::kTdnn) {
    text += " time-offsets=" + FormatValue(component.time_offsets);
  }
  return text;
}

ModelHeader HeaderOf(const kaldi::AcousticModel& model) {
  ModelHeader header = {
      std::string(kKindName), {}, {{kEncodingNote, model.binary ? "binary" : "text"}}};
  const std::vector<std::string> lines = kaldi::FormatNodes(model.network);
  for (size_t at = 0; at < lines.size(); ++at) {
    header.architecture["node." + model.network.nodes[at].name] = lines[at];
  }
  for (const Component& component : model.network.components) {
    header.architecture["component." + component.name] = DescribeShape(component);
  }
  return header;
}

}  // namespace

double BaseLearningRate(const kaldi::Network& network) {
  for (const Component& component : network.components) {
    const kaldi::TrainingSettings& training = component.training;
    if (!component.IsTrained() || training.learning_rate == 0) continue;
    const double factor = training.learning_rate_factor;
    return training.learning_rate / (factor > 0 ? factor : 1);
  }
  return 0;
}

Layout LayoutOf(const kaldi::Network& network) {
  const double base = BaseLearningRate(network);
  Layout layout;
  for (const Component& component : network.components) {
    if (HasStatistics(component)) {
      layout.Add({.name = StatisticsName(component),
                  .shape = StatisticsShape(component),
                  .rate = 0,
                  .decay = 0});
    }
    if (!component.IsTrained()) continue;
    const kaldi::TrainingSettings& training = component.training;
    const float rate = base > 0 ? training.learning_rate / base : training.learning_rate_factor;
    layout.Add({.name = WeightsName(component),
                .shape = {component.weights.rows, component.weights.cols},
                .rate = rate,
                .max_change = training.max_change});
    if (component.bias.empty()) continue;
    layout.Add({.name = BiasName(component),
                .shape = {component.weights.rows},
                .rate = rate,
                .decay = 0,
                .joins_previous = true});
  }
  return layout;
}

Tensor OutlineTensor(const kaldi::AcousticModel& model) {
  std::string outline = kaldi::OutlineOf(model);
  const TensorInfo info = {std::string(kOutlineName), {std::ssize(outline)}, "U8"};
  return {info, std::move(outline)};
}

Model TensorsOf(const kaldi::Network& network) {
  Model result = Model::Zeros({}, LayoutOf(network));
  const auto fill = [&](const std::string& name, const std::vector<float>& values) {
    if (!values.empty()) std::ranges::copy(values, result[name].begin());
  };
  for (const Component& component : network.components) {
    if (HasStatistics(component)) fill(StatisticsName(component), SumsOf(component).values);
    if (!component.IsTrained()) continue;
    fill(WeightsName(component), component.weights.values);
    fill(BiasName(component), component.bias);
  }
  return result;
}

void SetTensors(kaldi::Network& network,
                FunctionRef<std::vector<float>(const std::string&)> values_of) {
  for (Component& component : network.components) {
    if (HasStatistics(component)) SetStatistics(component, values_of(StatisticsName(component)));
    if (!component.IsTrained()) continue;
    component.weights.values = values_of(WeightsName(component));
    if (!component.bias.empty()) component.bias = values_of(BiasName(component));
  }
}

Model ToTensors(const kaldi::AcousticModel& model) {
  Model result = TensorsOf(model.network);
  result.header = HeaderOf(model);
  result.tensors.push_back(OutlineTensor(model));
  return result;
}

kaldi::AcousticModel FromTensors(const Model& model) {
  const auto outline = std::ranges::find(model.tensors, kOutlineName, &Tensor::name);
  if (outline == model.tensors.end()) {
    Fail("{}: expected a tensor named {}, found none", model.source, kOutlineName);
  }
  kaldi::AcousticModel result = kaldi::FromOutline(outline->bytes, model.source + ", its outline");
  const auto encoding = model.header.notes.find(kEncodingNote);
  result.binary = encoding == model.header.notes.end() || encoding->second != "text";
  model.CheckFits(LayoutOf(result.network));
  SetTensors(result.network, [&](const std::string& name) {
    const std::span<const float> values = model[name];
    return std::vector(values.begin(), values.end());
  });
  return result;
}

Model ReadNnet3(Input& input) { return ToTensors(kaldi::ReadAcousticModel(input)); }

}  // namespace hone::speech
