#include "speech/initialize.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/random.h"
#include "kaldi/node_lines.h"

namespace hone::speech {
namespace {

using kaldi::Component;
using enum kaldi::ComponentType;

constexpr int64_t kMostWeights = int64_t{1} << 31;
// Keeps a matrix a multiple of a semi-orthogonal one, whatever the multiple.
constexpr float kFloatingConstraint = -1;

template <class Object>
Object ReadFirstObject(const std::string& name, Object (*read)(KaldiReader&)) {
  Input input(name);
  KaldiReader reader(input);
  Object object = read(reader);
  // Only the end shows whether the command behind a pipe succeeded.
  while (!input.AtEnd()) input.Skip(input.Peek().size());
  return object;
}

// A descriptor, as text, and its width.
struct Source {
  std::string text;
  int64_t dim = 0;
};

Source Append(const std::vector<Source>& parts) {
  if (parts.size() == 1) return parts[0];
  std::vector<std::string> texts;
  int64_t dim = 0;
  for (const Source& part : parts) {
    texts.push_back(part.text);
    dim += part.dim;
  }
  return {fmt::format("Append({})", Join(texts, ", ")), dim};
}

std::vector<Source> Frames(const Source& source, const Splice& splice) {
  std::vector<Source> frames(splice.size(), source);
  for (size_t at = 0; at < splice.size(); ++at) {
    if (splice[at] != 0) frames[at].text = fmt::format("Offset({}, {})", source.text, splice[at]);
  }
  return frames;
}

std::string Scaled(float scale, const Source& source) {
  return scale == 1 ? source.text : fmt::format("Scale({}, {})", scale, source.text);
}

// Each method adds a layer or a component after `in`, and returns its output.
class Builder {
 public:
  explicit Builder(const Architecture& net) : net_(net) {}

  // The trained components have their shapes but no weights yet.
  kaldi::Network Build(int pdfs) {
    Source last = Plain("tdnn1", Inputs(), net_.widths[0]);
    const bool factorized = net_.family == Architecture::Family::kTdnnf;
    for (size_t layer = 1; layer < net_.widths.size(); ++layer) {
      const int width = net_.widths[layer];
      last = factorized ? Factorized(fmt::format("tdnnf{}", layer + 1), last, width,
                                     net_.time_strides[layer - 1])
                        : Plain(fmt::format("tdnn{}", layer + 1),
                                Append(Frames(last, net_.splices.layers[layer - 1])), width);
    }
    if (factorized) last = Constrained(Trained("prefinal-l", kLinear, last, net_.prefinal_dim));
    OutputLayer("output", factorized ? Prefinal("prefinal-chain", last) : last, pdfs, 1,
                net_.log_softmax);
    if (net_.xent_regularize > 0) {
      OutputLayer("output-xent", factorized ? Prefinal("prefinal-xent", last) : last, pdfs,
                  0.5F / net_.xent_regularize, true);
    }
    return kaldi::NodeLines(lines_).Connect(std::move(components_));
  }

 private:
  Source InputNode(const std::string& name, int dim) {
    lines_.push_back(fmt::format("input-node name={} dim={}", name, dim));
    return {name, dim};
  }

  Source Inputs() {
    const Source ivector = net_.ivector_dim > 0 ? InputNode("ivector", net_.ivector_dim) : Source();
    const Source features = InputNode("input", net_.input_dim);
    const bool has_lda = !net_.lda_matrix.empty();
    std::vector<Source> parts =
        Frames(has_lda ? features : BatchNorm("bn0", features), net_.input_splice);
    if (ivector.dim > 0) {
      parts.push_back({fmt::format("ReplaceIndex({}, t, 0)", Scaled(net_.ivector_scale, ivector)),
                       ivector.dim});
    }
    return has_lda ? Lda(Append(parts)) : Append(parts);
  }

  Source Lda(const Source& in) {
    const DenseMatrix matrix = ReadFirstObject(net_.lda_matrix, ReadMatrix);
    if (matrix.cols != in.dim + 1) {
      Fail("{}: expected {} columns, for the spliced inputs and the bias, found {}",
           net_.lda_matrix, in.dim + 1, matrix.cols);
    }
    Add("lda", kFixedAffine, in);
    Component& lda = components_.back();
    lda.weights = {matrix.rows, matrix.cols - 1};
    for (int row = 0; row < matrix.rows; ++row) {
      const std::span<const float> values = matrix.Row(row);
      lda.weights.values.insert(lda.weights.values.end(), values.begin(), values.end() - 1);
      lda.bias.push_back(values.back());
    }
    return {lda.name, matrix.rows};
  }

  Source Plain(const std::string& name, const Source& in, int width) {
    return AfterAffine(name, Trained(name + ".affine", kNaturalGradientAffine, in, width));
  }

  Source Factorized(const std::string& name, const Source& in, int width, int stride) {
    const Splice behind = stride == 0 ? Splice{0} : Splice{-stride, 0};
    const Splice ahead = stride == 0 ? Splice{0} : Splice{0, stride};
    const Source inner = Constrained(Trained(name + ".linear", kTdnn, in, net_.bottleneck, behind));
    Source out = AfterAffine(name, Trained(name + ".affine", kTdnn, inner, width, ahead));
    if (net_.bypass_scale == 0) return out;
    return Add(name + ".noop", kNoOp,
               {fmt::format("Sum({}, {})", Scaled(net_.bypass_scale, in), out.text), width});
  }

  Source AfterAffine(const std::string& name, const Source& in) {
    Source out = BatchNorm(name + ".batchnorm", Relu(name + ".relu", in));
    if (!net_.dropout) return out;
    out = Add(name + ".dropout", kGeneralDropout, out);
    components_.back().dropout = {.proportion = *net_.dropout, .continuous = true};
    return out;
  }

  Source Prefinal(const std::string& name, const Source& in) {
    Source out = Trained(name + ".affine", kNaturalGradientAffine, in, net_.widths.back());
    out = BatchNorm(name + ".batchnorm1", Relu(name + ".relu", out));
    out = Constrained(Trained(name + ".linear", kLinear, out, net_.prefinal_dim));
    return BatchNorm(name + ".batchnorm2", out);
  }

  void OutputLayer(const std::string& name, const Source& in, int pdfs, float rate_factor,
                   bool log_softmax) {
    Source out = Trained(name + ".affine", kNaturalGradientAffine, in, pdfs);
    kaldi::TrainingSettings& training = components_.back().training;
    training.learning_rate *= rate_factor;
    training.learning_rate_factor = rate_factor;
    training.max_change = net_.output_max_change;
    training.l2 = net_.output_l2;
    if (log_softmax) out = Add(name + ".log-softmax", kLogSoftmax, out);
    lines_.push_back(fmt::format("output-node name={} input={}", name, out.text));
  }

  Source Trained(const std::string& name, kaldi::ComponentType type, const Source& in, int width,
                 const Splice& offsets = {0}) {
    Add(name, type, in);
    Component& component = components_.back();
    component.time_offsets = offsets;
    component.weights = {width, component.input_dim * static_cast<int>(offsets.size())};
    component.bias.resize(width);
    component.training = {
        .learning_rate = net_.learning_rate,
        .max_change = net_.max_change,
        .l2 = net_.l2,
        .natural_gradient = {.enabled = true,
                             .rank_in = std::min(20, (component.weights.cols + 1) / 2),
                             .rank_out = std::min(80, (width + 1) / 2)}};
    return {name, width};
  }

  // Makes the component that was added last the semi-orthogonal factor of a product.
  Source Constrained(const Source& out) {
    components_.back().bias.clear();
    components_.back().training.orthonormal_constraint = kFloatingConstraint;
    return out;
  }

  Source Relu(const std::string& name, const Source& in) {
    Source out = Add(name, kRectifiedLinear, in);
    components_.back().self_repair.scale = net_.self_repair_scale;
    return out;
  }

  Source BatchNorm(const std::string& name, const Source& in) {
    Source out = Add(name, kBatchNorm, in);
    components_.back().mean.resize(in.dim);
    components_.back().variance.resize(in.dim);
    return out;
  }

  Source Add(const std::string& name, kaldi::ComponentType type, const Source& in) {
    if (in.dim > kaldi::kMostColumns) {
      FailUsage("expected {} to have at most {} inputs, found {}", name, kaldi::kMostColumns,
                in.dim);
    }
    Component& component = components_.emplace_back();
    component.name = name;
    component.type = type;
    component.input_dim = static_cast<int>(in.dim);
    lines_.push_back(fmt::format("component-node name={0} component={0} input={1}", name, in.text));
    return {name, in.dim};
  }

  const Architecture& net_;
  std::vector<std::string> lines_;
  std::vector<Component> components_;
};

// Output layers start at zero.
void DrawWeights(Component& component, Random random) {
  DenseMatrix& weights = component.weights;
  weights.values.resize(int64_t{weights.rows} * weights.cols);
  if (component.name.starts_with("output")) return;
  const double deviation = 1 / std::sqrt(weights.cols);
  for (float& weight : weights.values) weight = deviation * random.Normal();
  for (float& bias : component.bias) bias = random.Normal();
}

}  // namespace

kaldi::AcousticModel NewModel(const Architecture& net, uint64_t seed) {
  kaldi::AcousticModel model;
  model.binary = net.binary;
  if (!net.transition_model.empty()) {
    model.transitions = ReadFirstObject(net.transition_model, kaldi::TransitionModel::Read);
  }
  const int pdfs = model.transitions ? model.transitions->pdf_count() : net.pdfs.value_or(0);
  if (net.pdfs && *net.pdfs != pdfs) {
    Warn("the model has the {} pdfs of --transition-model, not --pdfs={}", pdfs, *net.pdfs);
  }
  model.network = Builder(net).Build(pdfs);
  if (model.network.ParameterCount() > kMostWeights) {
    FailUsage("expected at most {} parameters, found {}", kMostWeights,
              model.network.ParameterCount());
  }
  const Random random(seed, "nnet3 weights");
  uint64_t place = 0;
  for (Component& component : model.network.components) {
    if (component.IsTrained()) DrawWeights(component, random.Fork(place++));
  }
  return model;
}

}  // namespace hone::speech
