#include "nnet/model_average.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace hone {
namespace {

// Everything in which two models must agree, by a name for messages.
OptionValues Describe(const ModelHeader& header, const std::vector<TensorInfo>& tensors) {
  OptionValues facts = {{"the kind of model", header.kind}};
  for (const auto& [name, value] : header.architecture) {
    facts[name.find('.') == std::string::npos ? "--" + name : name] = value;
  }
  for (const TensorInfo& tensor : tensors) {
    if (BelongsToModel(tensor) && tensor.name != kOutlineName) {
      facts["tensor " + tensor.name] = FormatShape(tensor.shape) + " " + tensor.dtype;
    }
  }
  return facts;
}

class Averager {
 public:
  void Add(ModelReader reader, double weight) {
    const ModelHeader& header = reader.header();
    const bool is_first = facts_.empty();
    if (is_first) {
      facts_ = Describe(header, reader.tensors());
      mean_ = {header, {}, reader.name()};
    }
    CheckAlike(Describe(header, reader.tensors()), reader.name());
    while (!reader.AtEnd()) {
      Tensor tensor = reader.Next();
      if (!BelongsToModel(tensor) || (!is_first && tensor.name == kOutlineName)) continue;
      CheckFinite(tensor, reader.name());
      if (tensor.dtype == "F32") {
        Accumulate(tensor, weight);
        std::string().swap(tensor.bytes);
      }
      if (is_first) {
        mean_.tensors.push_back(std::move(tensor));
      } else if (std::ranges::find(mean_.tensors, tensor.name, &Tensor::name)->bytes !=
                 tensor.bytes) {
        Fail("{}: tensor {} cannot be averaged, and differs from that of {}", reader.name(),
             Excerpt(tensor.name), mean_.source);
      }
    }
  }

  Model Finish() {
    for (Tensor& tensor : mean_.tensors) {
      if (tensor.dtype != "F32") continue;
      const std::vector<double> sums = std::move(sums_.at(tensor.name));
      tensor = Tensor::Zeros(tensor.name, tensor.shape);
      std::ranges::copy(sums, tensor.floats().begin());
    }
    return std::move(mean_);
  }

 private:
  void CheckAlike(OptionValues found, const std::string& file) const {
    OptionValues expected = facts_;
    for (const auto& [name, value] : found) expected.try_emplace(name, "absent");
    for (const auto& [name, value] : expected) {
      const std::string& other = found.try_emplace(name, "absent").first->second;
      if (other == value) continue;
      Fail("{} differs in shape from {}: expected {} to be {}, found {}", file, mean_.source, name,
           Excerpt(value), Excerpt(other));
    }
  }

  void Accumulate(const Tensor& tensor, double weight) {
    const std::span<const float> values = tensor.floats();
    std::vector<double>& sums = sums_[tensor.name];
    sums.resize(values.size(), -0.0);  // Adding to this zero keeps the sign of either.
    for (size_t i = 0; i < values.size(); ++i) sums[i] += weight * values[i];
  }

  OptionValues facts_;
  Model mean_;
  std::map<std::string, std::vector<double>> sums_;
};

}  // namespace

std::vector<double> DecayingWeights(size_t count, double newest_share) {
  std::vector<double> weights(count);
  for (size_t i = 0; i < count; ++i) {
    weights[i] = (i == 0 ? 1 : newest_share) * std::pow(1 - newest_share, count - 1 - i);
  }
  return weights;
}

Model AverageModels(const std::vector<std::string>& files, std::vector<double> weights,
                    KaldiModelReader read_kaldi) {
  if (weights.size() != files.size()) {
    FailUsage("--weights: expected one for each of the {} models, found {}", files.size(),
              weights.size());
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total <= 0 || !std::isfinite(total) || std::ranges::min(weights) < 0) {
    FailUsage("--weights: expected numbers of 0 or more, not all 0, found {}",
              FormatValue(weights));
  }
  Averager averager;
  for (size_t i = 0; i < files.size(); ++i) {
    averager.Add(ModelReader(files[i], read_kaldi), weights[i] / total);
  }
  return averager.Finish();
}

}  // namespace hone
