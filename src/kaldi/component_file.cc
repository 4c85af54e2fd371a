#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "kaldi/component.h"

namespace hone::kaldi {
namespace {

using enum ComponentType;

// In the order of ComponentType.
constexpr std::array<std::string_view, 17> kTypeNames = {
    "AffineComponent",      "NaturalGradientAffineComponent",
    "FixedAffineComponent", "LinearComponent",
    "TdnnComponent",        "RectifiedLinearComponent",
    "LogSoftmaxComponent",  "SoftmaxComponent",
    "SigmoidComponent",     "TanhComponent",
    "BatchNormComponent",   "NormalizeComponent",
    "NoOpComponent",        "GeneralDropoutComponent",
    "DropoutComponent",     "SpecAugmentTimeMaskComponent",
    "FixedScaleComponent"};

// The functions below list each type's fields for a FieldReader or a FieldWriter. Both have:
//
//   Field(token, values...)         always there
//   Later(token, value)             always written, but absent from older files
//   Optional(token, value, usual)   there only if the value is not the usual one
//   Flag(token, value)              a bare token, there if the value is true
//   Weights(token, matrix)          a trained matrix

void TrainingFields(auto& file, auto& training) {
  file.Optional("<LearningRateFactor>", training.learning_rate_factor, 1.0F);
  file.Optional("<IsGradient>", training.is_gradient, false);
  file.Optional("<MaxChange>", training.max_change, 0.0F);
  file.Optional("<L2Regularize>", training.l2, 0.0F);
  file.Field("<LearningRate>", training.learning_rate);
}

void AffineFields(auto& file, auto& component) {
  auto& natural = component.training.natural_gradient;
  const bool has_natural = component.type == kNaturalGradientAffine;
  file.Weights("<LinearParams>", component.weights);
  file.Field("<BiasParams>", component.bias);
  if (has_natural) {
    file.Field("<RankIn>", natural.rank_in);
    file.Field("<RankOut>", natural.rank_out);
  }
  file.Optional("<OrthonormalConstraint>", component.training.orthonormal_constraint, 0.0F);
  if (has_natural) {
    file.Field("<UpdatePeriod>", natural.update_period);
    file.Field("<NumSamplesHistory>", natural.history);
    file.Field("<Alpha>", natural.alpha_in);
  }
}

void LinearFields(auto& file, auto& component) {
  auto& natural = component.training.natural_gradient;
  file.Weights("<Params>", component.weights);
  file.Optional("<OrthonormalConstraint>", component.training.orthonormal_constraint, 0.0F);
  file.Field("<UseNaturalGradient>", natural.enabled);
  file.Field("<RankInOut>", natural.rank_in, natural.rank_out);
  file.Field("<Alpha>", natural.alpha_in);
  file.Field("<NumSamplesHistory>", natural.history);
  file.Field("<UpdatePeriod>", natural.update_period);
}

void TdnnFields(auto& file, auto& component) {
  auto& natural = component.training.natural_gradient;
  file.Field("<TimeOffsets>", component.time_offsets);
  file.Weights("<LinearParams>", component.weights);
  file.Field("<BiasParams>", component.bias);
  file.Field("<OrthonormalConstraint>", component.training.orthonormal_constraint);
  file.Field("<UseNaturalGradient>", natural.enabled);
  file.Field("<NumSamplesHistory>", natural.history);
  file.Field("<AlphaInOut>", natural.alpha_in, natural.alpha_out);
  file.Field("<RankInOut>", natural.rank_in, natural.rank_out);
}

void ActivationFields(auto& file, auto& component) {
  auto& seen = component.activation;
  auto& repair = component.self_repair;
  file.Field("<Dim>", component.input_dim);
  file.Optional("<BlockDim>", component.block_dim, component.input_dim);
  file.Field("<ValueAvg>", seen.value_mean);
  file.Field("<DerivAvg>", seen.derivative_mean);
  file.Field("<Count>", seen.count);
  file.Later("<OderivRms>", seen.gradient_rms);
  file.Later("<OderivCount>", seen.gradient_count);
  file.Later("<NumDimsSelfRepaired>", seen.dims_repaired);
  file.Later("<NumDimsProcessed>", seen.dims_processed);
  file.Optional("<SelfRepairLowerThreshold>", repair.lower_threshold, SelfRepair::kUnset);
  file.Optional("<SelfRepairUpperThreshold>", repair.upper_threshold, SelfRepair::kUnset);
  file.Optional("<SelfRepairScale>", repair.scale, 0.0F);
}

void BatchNormFields(auto& file, auto& component) {
  file.Field("<Dim>", component.input_dim);
  file.Field("<BlockDim>", component.block_dim);
  file.Field("<Epsilon>", component.epsilon);
  file.Field("<TargetRms>", component.target_rms);
  file.Field("<TestMode>", component.test_mode);
  file.Field("<Count>", component.count);
  file.Field("<StatsMean>", component.mean);
  file.Field("<StatsVar>", component.variance);
}

void NormalizeFields(auto& file, auto& component) {
  file.Field("<InputDim>", component.input_dim);
  file.Optional("<BlockDim>", component.block_dim, component.input_dim);
  file.Field("<TargetRms>", component.target_rms);
  file.Field("<AddLogStddev>", component.add_log_stddev);
}

void DropoutFields(auto& file, auto& component) {
  auto& dropout = component.dropout;
  file.Field("<Dim>", component.input_dim);
  if (component.type == kDropout) {
    file.Field("<DropoutProportion>", dropout.proportion);
    file.Later("<DropoutPerFrame>", dropout.per_frame);
    file.Later("<TestMode>", component.test_mode);
  } else if (component.type == kSpecAugmentTimeMask) {
    file.Field("<ZeroedProportion>", dropout.proportion);
    file.Field("<TimeMaskMaxFrames>", dropout.time_mask_max_frames);
    file.Flag("<TestMode>", component.test_mode);
  } else {
    file.Field("<BlockDim>", component.block_dim);
    file.Field("<TimePeriod>", dropout.time_period);
    file.Field("<DropoutProportion>", dropout.proportion);
    file.Optional("<SpecAugmentMaxProportion>", dropout.specaugment_max_proportion, 0.0F);
    if (dropout.specaugment_max_proportion != 0) {
      file.Optional("<SpecAugmentMaxRegions>", dropout.specaugment_max_regions, 1);
    }
    file.Flag("<TestMode>", component.test_mode);
    file.Flag("<Continuous>", dropout.continuous);
  }
}

void Fields(auto& file, auto& component) {
  if (component.IsTrained()) TrainingFields(file, component.training);
  switch (component.type) {
    case kAffine:
    case kNaturalGradientAffine:
      return AffineFields(file, component);
    case kLinear:
      return LinearFields(file, component);
    case kTdnn:
      return TdnnFields(file, component);
    case kFixedAffine:
      file.Field("<LinearParams>", component.weights);
      return file.Field("<BiasParams>", component.bias);
    case kRectifiedLinear:
    case kLogSoftmax:
    case kSoftmax:
    case kSigmoid:
    case kTanh:
      return ActivationFields(file, component);
    case kBatchNorm:
      return BatchNormFields(file, component);
    case kNormalize:
      return NormalizeFields(file, component);
    case kNoOp:
      file.Field("<Dim>", component.input_dim);
      return file.Field("<BackpropScale>", component.backprop_scale);
    case kGeneralDropout:
    case kDropout:
    case kSpecAugmentTimeMask:
      return DropoutFields(file, component);
    case kFixedScale:
      return file.Field("<Scales>", component.scales);
  }
}

struct FieldReader {
  void Field(std::string_view token, auto&... values) {
    reader.Expect(token);
    (Read(values), ...);
  }
  void Later(std::string_view token, auto& value) {
    if (reader.Accept(token)) Read(value);
  }
  void Optional(std::string_view token, auto& value, auto usual) {
    value = usual;
    Later(token, value);
  }
  void Flag(std::string_view token, bool& value) { value = reader.Accept(token); }
  void Weights(std::string_view token, DenseMatrix& matrix) {
    stored == StoredWeights::kValues ? Field(token, matrix)
                                     : Field(token, matrix.rows, matrix.cols);
  }

  void Read(int& value) { value = reader.Int(); }
  void Read(float& value) { value = static_cast<float>(reader.Real()); }
  void Read(double& value) { value = reader.Real(); }
  void Read(bool& value) { value = reader.Bool(); }
  void Read(std::vector<int32_t>& values) { values = reader.Ints(); }
  void Read(std::vector<float>& values) { values = ReadVector(reader); }
  void Read(DenseMatrix& matrix) { matrix = ReadMatrix(reader); }

  KaldiReader& reader;
  StoredWeights stored;
};

struct FieldWriter {
  void Field(std::string_view token, const auto&... values) {
    writer.Token(token);
    (Write(values), ...);
  }
  void Later(std::string_view token, const auto& value) { Field(token, value); }
  void Optional(std::string_view token, auto value, auto usual) {
    if (value != usual) Field(token, value);
  }
  void Flag(std::string_view token, bool value) {
    if (value) writer.Token(token);
  }
  void Weights(std::string_view token, const DenseMatrix& matrix) {
    stored == StoredWeights::kValues ? Field(token, matrix)
                                     : Field(token, matrix.rows, matrix.cols);
  }

  void Write(int value) { writer.Int(value); }
  void Write(float value) { writer.Float(value); }
  void Write(double value) { writer.Double(value); }
  void Write(bool value) { writer.Bool(value); }
  void Write(const std::vector<int32_t>& values) { writer.Ints(values); }
  void Write(const std::vector<float>& values) { WriteVector(writer, values); }
  void Write(const DenseMatrix& matrix) { WriteMatrix(writer, matrix); }

  KaldiWriter& writer;
  StoredWeights stored;
};

ComponentType ReadType(KaldiReader& reader, const std::string& name) {
  const std::string token = reader.Token();
  const auto found = std::ranges::find_if(
      kTypeNames, [&](std::string_view type) { return token == fmt::format("<{}>", type); });
  if (found == kTypeNames.end()) {
    reader.Fail(
        fmt::format("component {} has the type {}, which is not supported; TDNN and "
                    "TDNN-F models are, but not LSTM, convolution or attention",
                    Excerpt(name), Excerpt(token)));
  }
  return static_cast<ComponentType>(found - kTypeNames.begin());
}

}  // namespace

std::string_view NameOf(ComponentType type) { return kTypeNames[static_cast<int>(type)]; }

Component ReadComponent(KaldiReader& reader, StoredWeights stored) {
  Component component;
  reader.Expect("<ComponentName>");
  component.name = reader.Token();
  component.type = ReadType(reader, component.name);
  FieldReader fields = {reader, stored};
  Fields(fields, component);
  reader.Expect(fmt::format("</{}>", NameOf(component.type)));

  NaturalGradientSettings& natural = component.training.natural_gradient;
  if (component.type == kNaturalGradientAffine) natural.enabled = true;
  if (component.type != kTdnn) natural.alpha_out = natural.alpha_in;
  return component;
}

void WriteComponent(KaldiWriter& writer, const Component& component, StoredWeights stored) {
  writer.Token("<ComponentName>");
  writer.Token(component.name);
  writer.Token(fmt::format("<{}>", NameOf(component.type)));
  FieldWriter fields = {writer, stored};
  Fields(fields, component);
  writer.Token(fmt::format("</{}>", NameOf(component.type)));
}

}  // namespace hone::kaldi
