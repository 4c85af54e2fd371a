#include "speech/architecture.h"

#include <algorithm>
#include <set>

#include "kaldi/component.h"
#include "kaldi/descriptor.h"

namespace hone::speech {
namespace {

constexpr int kWidest = 1 << 15;
constexpr size_t kMostLayers = 1000;

void CheckEach(std::string_view option, const std::vector<int>& values, int low, int high) {
  for (const int value : values) {
    if (value < low || value > high) {
      FailUsage("--{}: expected values from {} to {}, found {}", option, low, high, value);
    }
  }
}

void CheckSplice(std::string_view option, const Splice& splice) {
  CheckEach(option, splice, -kaldi::kMostFramesAway, kaldi::kMostFramesAway);
  if (splice.empty() || std::set(splice.begin(), splice.end()).size() != splice.size()) {
    FailUsage("--{}: expected one or more different offsets for a layer, found {}", option,
              Excerpt(hone::FormatValue(splice)));
  }
}

void RegisterLayers(Architecture& net, OptionSet& options) {
  options.Section("Hidden layers");
  options.Add("width", &net.widths, "Width of all hidden layers, or of each, such as 512:256:256");
  options.Add("input-splice", &net.input_splice, "Frames that the first layer sees");
  if (net.family == Architecture::Family::kTdnn) {
    options.Add("splices", &net.splices,
                "Frames that each later layer sees, with / between layers");
  } else {
    options.Add("time-strides", &net.time_strides,
                "For each factorized layer, how far it looks back and ahead");
    options.Add("bottleneck", &net.bottleneck, 1, kWidest, "Inner width of a factorized layer");
    options.Add("bypass-scale", &net.bypass_scale, -1, 1,
                "Share of a factorized layer's input that is added to its output");
    options.Add("prefinal-dim", &net.prefinal_dim, 1, kWidest,
                "Width of the linear layers before the output");
  }
  options.Add("dropout", &net.dropout, 0, 0.5,
              "Ends each layer with dropout of this proportion; 0 adds it for a schedule to set");
}

void RegisterTraining(Architecture& net, OptionSet& options) {
  options.Section("Settings stored in the model");
  options.Add("learning-rate", &net.learning_rate, 0, 1000, "Learning rate");
  options.Add("max-change", &net.max_change, 0, 1e6,
              "Limit on the 2-norm of one step of a hidden component; 0 is none");
  options.Add("output-max-change", &net.output_max_change, 0, 1e6, "The same for an output layer");
  options.Add("l2-regularize", &net.l2, 0, 1000, "L2 penalty of the hidden components");
  options.Add("output-l2-regularize", &net.output_l2, 0, 1000, "The same for an output layer");
  options.Add("self-repair-scale", &net.self_repair_scale, 0, 0.01,
              "Push on ReLUs that are nearly always on or off; 0 is none");
  options.Add("binary", &net.binary, "Write Kaldi's binary form rather than text");
}

void CheckFactorized(const Architecture& net) {
  CheckEach("time-strides", net.time_strides, 0, kaldi::kMostFramesAway);
  const auto [narrowest, widest] = std::ranges::minmax(net.widths);
  if (net.bypass_scale != 0 && narrowest != widest) {
    FailUsage("--width: a bypass needs layers of one width; give one, or --bypass-scale=0");
  }
  if (net.bottleneck >= narrowest || net.prefinal_dim >= net.widths.back()) {
    FailUsage(
        "expected --bottleneck and --prefinal-dim to be less than --width={}, found {} and {}",
        hone::FormatValue(net.widths), net.bottleneck, net.prefinal_dim);
  }
}

}  // namespace

void ParseValue(std::string_view text, Splices& splices) {
  splices.layers.clear();
  for (const std::string_view layer : Split(text, "/")) {
    hone::ParseValue(layer, splices.layers.emplace_back());
  }
}

std::string FormatValue(const Splices& splices) {
  std::vector<std::string> layers(splices.layers.size());
  std::ranges::transform(splices.layers, layers.begin(),
                         [](const Splice& splice) { return hone::FormatValue(splice); });
  return Join(layers, "/");
}

Architecture::Architecture(Family chosen) : family(chosen) {
  if (family == Family::kTdnnf) {
    input_splice = {-1, 0, 1};
    widths = {1024};
  }
}

void Architecture::Register(OptionSet& options) {
  options.Section("Inputs");
  options.Add("input-dim", &input_dim, 1, kWidest, "Width of the features");
  options.Add("ivector-dim", &ivector_dim, 0, kWidest, "Width of the i-vectors; 0 is none");
  options.Add("ivector-scale", &ivector_scale, "Multiplies the i-vectors");
  options.Add("lda-matrix", &lda_matrix,
              "Kaldi matrix, with the bias as its last column, that transforms the spliced "
              "inputs; without it the features go through a batch norm");
  RegisterLayers(*this, options);
  options.Section("Outputs");
  options.Add("pdfs", &pdfs, 1, kaldi::kMostColumns, "Width of the output of a raw network");
  options.Add("transition-model", &transition_model,
              "Makes an .mdl with the transitions and the pdfs of this file, such as a GMM's .mdl");
  options.Add("log-softmax", &log_softmax, "End with a log-softmax; chain models do not");
  options.Add("xent-regularize", &xent_regularize, 0, 1000,
              "Adds the output output-xent, which learns at 0.5 / this times the rate; 0 is none");
  RegisterTraining(*this, options);
}

void Architecture::Finish(const OptionSet& options) {
  if (!pdfs && transition_model.empty()) FailUsage("expected --pdfs or --transition-model");
  if (ivector_dim == 0) options.Refuse({"ivector-scale"}, "without --ivector-dim");
  CheckSplice("input-splice", input_splice);
  for (const Splice& splice : splices.layers) CheckSplice("splices", splice);
  const size_t layers = 1 + (family == Family::kTdnn ? splices.layers.size() : time_strides.size());
  if (layers > kMostLayers) FailUsage("expected at most {} layers, found {}", kMostLayers, layers);
  if (widths.size() == 1) widths = std::vector(layers, widths[0]);
  if (widths.size() != layers) {
    FailUsage("--width: expected one value, or one for each of the {} layers, found {}", layers,
              widths.size());
  }
  CheckEach("width", widths, 1, kWidest);
  if (family == Family::kTdnnf) CheckFactorized(*this);
}

}  // namespace hone::speech
