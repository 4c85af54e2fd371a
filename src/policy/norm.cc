#include "policy/norm.h"

#include "cluster/exchange.h"
#include "compute/map.h"
#include "policy/architecture.h"

namespace hone::policy {
namespace {

template <class Op>
void SumPart(Device& device, Extent extent, const Op& op, double* zeros) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return AddColumnSums(device, extent, op, zeros);
  }
  cpu::SumColumns(extent, op, zeros);
}

}  // namespace

BatchStatistics::BatchStatistics(Device& device, const Parameters& parameters)
    : device_(device), parameters_(parameters), share_(device, 1) {
  std::vector<int64_t> offsets;
  for (const char* statistic : {kMovingMean, kMovingVariance}) {
    for (const Segment& segment : parameters.layout.segments()) {
      if (!segment.name.ends_with(statistic)) continue;
      starts_[segment.name] = offsets.size();
      for (int64_t index = 0; index < segment.size; ++index)
        offsets.push_back(segment.offset + index);
    }
  }
  offsets_ = Buffer<int64_t>(device, offsets);
  values_ = Buffer<float>(device, offsets.size());
  pooled_ = Buffer<double>(device, offsets.size() + 1);
}

void BatchStatistics::SetShare(float share) {
  if (std::exchange(sent_share_, share) != share) share_.SendOne(share);
}

void BatchStatistics::Pool(Exchange& exchange, int64_t rows) const {
  const Pooling pool = {values_.data(), pooled_.data(), std::ssize(values_) / 2};
  ForEach(device_, pool.channels, StatisticsToSumsOp{pool, static_cast<double>(rows)});
  exchange.Sum({pooled_.data(), std::ssize(pooled_)});
  exchange.Join();
  ForEach(device_, pool.channels, SumsToStatisticsOp{pool});
}

void BatchStatistics::Apply(const UpdateOutcome* outcome) const {
  ForEach(device_, values_.size(),
          MoveStatisticsOp{values_.data(), offsets_.data(), parameters_.weights.data(),
                           share_.device_data(), outcome});
}

Norm::Norm(Device& device, const Parameters& parameters, std::string layer, int width,
           int most_parts)
    : device_(device),
      parameters_(parameters),
      layer_(std::move(layer)),
      channels_(parameters.Weights(layer_ + kGamma).cols),
      width_(width),
      sums_(device, int64_t{most_parts} * 2 * width),
      coefficients_(device, Coefficients::kRows * width) {}

void Norm::Measure(int part, const Matrix& input, const Matrix& shortcut) const {
  SumPart(device_, {input.rows, width_}, MomentsOp{input, shortcut}, SumsOf(part));
}

template <class Op>
void Norm::RunFit(const Op& fit, const Matrix& tile_sums) const {
  if (!tile_sums) return ForEach(device_, channels_, fit);
  ForEachRow(device_, {channels_, tile_sums.cols}, FitAfterTilesOp<Op>{tile_sums, SumsOf(0), fit});
}

void Norm::Fit(const BatchStatistics* record, int parts, int64_t rows,
               const Matrix& tile_sums) const {
  const auto statistic = [&](const char* tensor) {
    return record == nullptr ? Weights(tensor) : record->Of(layer_ + tensor);
  };
  const PartSums moments = {sums_.data(), parts, width_, static_cast<double>(rows)};
  RunFit(FitNormOp{moments, record != nullptr, statistic(kMovingMean), statistic(kMovingVariance),
                   Weights(kGamma), Weights(kBeta), kNormEpsilon, coefficients()},
         tile_sums);
}

void Norm::Activate(const Matrix& input, const Matrix& output) const {
  Map(device_, {input.rows, width_}, ActivateOp{input, coefficients(), output});
}

void Norm::MeasureGradient(int part, const Matrix& input, const Matrix& output_gradient,
                           const Matrix& other_gradient) const {
  SumPart(device_, {input.rows, width_},
          GradientSumsOp{input, coefficients(), output_gradient, other_gradient}, SumsOf(part));
}

void Norm::FitGradient(int parts, int64_t rows, const Matrix& tile_sums) const {
  RunFit(FitNormGradientOp{{sums_.data(), parts, width_, static_cast<double>(rows)},
                           coefficients(),
                           parameters_.Gradients(layer_ + kGamma).FloatRow(0),
                           parameters_.Gradients(layer_ + kBeta).FloatRow(0)},
         tile_sums);
}

void Norm::Backward(const Matrix& input, const Matrix& output_gradient,
                    const Matrix& input_gradient, Write write) const {
  Map(device_, {input.rows, width_},
      NormBackwardOp{input, coefficients(), output_gradient, input_gradient, write == Write::kAdd});
}

}  // namespace hone::policy
