#include "optim/optimizer_options.h"

#include <fnmatch.h>

#include <algorithm>

#include "optim/variant_options.h"

namespace hone {
namespace {

constexpr double kHuge = 1e30;
constexpr double kAlmostOne = 0.999999;

struct MethodFacts {
  const char* name;
  Method method;
  double learning_rate;
  double epsilon;  // 0 if it has none.
};

constexpr MethodFacts kMethods[] = {{"sgd", Method::kSgd, 0.1, 0},
                                    {"momentum", Method::kMomentum, 0.01, 0},
                                    {"kaldi", Method::kKaldi, 1e-3, 0},
                                    {"adam", Method::kAdam, 1e-3, 1e-8},
                                    {"adamw", Method::kAdamW, 1e-3, 1e-8},
                                    {"adamax", Method::kAdamax, 2e-3, 1e-8},
                                    {"adagrad", Method::kAdaGrad, 0.01, 1e-10},
                                    {"decayed-adagrad", Method::kDecayedAdaGrad, 1e-3, 1e-6},
                                    {"rmsprop", Method::kRmsProp, 1e-3, 1e-6},
                                    {"adadelta", Method::kAdaDelta, 1, 1e-6},
                                    {"ranger", Method::kRanger, 8.75e-4, 1e-7},
                                    {"ranger-lite", Method::kRangerLite, 8.75e-4, 1e-7},
                                    {"owlqn", Method::kOwlqn, 0, 0}};

const MethodFacts& FactsOf(Method method) {
  return *std::ranges::find(kMethods, method, &MethodFacts::method);
}

double DefaultRate(const OptimizerOptions& options, const MethodFacts& facts) {
  const auto own = options.model_rates.find(facts.name);
  return own == options.model_rates.end() ? facts.learning_rate : own->second;
}

void SetMatching(std::vector<Segment>& segments, std::string_view option,
                 const std::string& pattern, float Segment::* setting, float value) {
  std::vector<std::string> names;
  bool matched = false;
  for (Segment& segment : segments) {
    names.push_back(segment.name);
    if (fnmatch(pattern.c_str(), segment.name.c_str(), 0) != 0) continue;
    segment.*setting = value;
    matched = true;
  }
  if (!matched) {
    FailUsage("--{}: {} matches no tensor; the model has {}", option, Excerpt(pattern),
              Join(names, ", "));
  }
}

void SetByPatterns(std::vector<Segment>& segments, std::string_view option,
                   const std::vector<std::string>& entries, float Segment::* setting) {
  for (const std::string& entry : entries) {
    const size_t equals = entry.rfind('=');
    float value = -1;
    try {
      if (equals != std::string::npos) ParseValue(entry.substr(equals + 1), value);
    } catch (const UsageError&) {
      value = -1;
    }
    if (value < 0) {
      FailUsage("--{}: expected PATTERN=NUMBER with a number of 0 or more, found {}", option,
                Excerpt(entry));
    }
    SetMatching(segments, option, entry.substr(0, equals), setting, value);
  }
}

}  // namespace

void OptimizerOptions::Register(OptionSet& options) {
  Choices<Method> methods;
  std::vector<std::string> rates;
  for (const MethodFacts& facts : kMethods) {
    methods.emplace_back(facts.name, facts.method);
    const double rate = DefaultRate(*this, facts);
    if (rate > 0) rates.push_back(fmt::format("{} {:g}", facts.name, rate));
  }
  options.Section("Optimizer (a default shown belongs to the default rule; others have their own)");
  options.AddChoice("optimizer", &method, methods, "Update rule");
  options.Add("learning-rate", &learning_rate, 0, kHuge,
              "Rate that the schedule multiplies. " + Join(rates, ", "));
  options.Add("momentum", &momentum, 0, kAlmostOne, "For momentum: 0.9. For kaldi: 0");
  options.AddChoice("momentum-form", &momentum_form,
                    {{"gradient", MomentumForm::kGradient},
                     {"velocity", MomentumForm::kVelocity},
                     {"nesterov", MomentumForm::kNesterov}},
                    "For momentum: gradient is PyTorch's, velocity is Keras's");
  options.Add("beta1", &beta1, 0, kAlmostOne, "For the Adam family: 0.9");
  options.Add("beta2", &beta2, 0, kAlmostOne, "For the Adam family: 0.999");
  options.Add("bias-correction", &bias_correction,
              "For adam and adamw: true; false gives bullet's AdamW");
  options.Add("rho", &rho, 0, kAlmostOne, "For decayed-adagrad, rmsprop and adadelta: 0.95");
  options.Add("centered", &centered, "For rmsprop: false; true divides by the deviation");
  options.Add("epsilon", &epsilon, 1 / kHuge, kHuge,
              "Keeps a divisor above zero. adagrad 1e-10, adam, adamw and adamax 1e-8, ranger and "
              "ranger-lite 1e-7, others 1e-6");
  options.Add("owlqn-history", &history, 1, 100, "Pairs of vectors that owlqn remembers: 10");
  options.Add("owlqn-tolerance", &tolerance, 0, 1,
              "owlqn ends when its gradient has shrunk by this factor: 1e-6");
  options.AddChoice("sparse-updates", &sparse,
                    {{"auto", SparseUpdates::kAuto},
                     {"exact", SparseUpdates::kExact},
                     {"lazy", SparseUpdates::kLazy},
                     {"off", SparseUpdates::kOff}},
                    "Update only a batch's rows of embedding tables. exact gives the dense result, "
                    "and auto is exact where that pays; lazy leaves other rows still, which is "
                    "another optimizer; off updates all rows, and does not fuse that with the "
                    "backward pass");

  options.Section("Regularisation and limits (0 turns each off)");
  options.Add("weight-decay", &weight_decay, 0, kHuge,
              "Decoupled decay: w *= 1 - rate * this. adamw 0.01, others 0");
  options.Add("l2", &l2, 0, kHuge, "Coupled decay: adds this * w to the gradient");
  options.Add("l1", &l1, 0, kHuge, "For owlqn: adds this * |w| to the loss");
  options.Add("clip-value", &clip_value, 0, kHuge, "Limit on each element of the gradient");
  options.Add("clip-norm", &clip_norm, 0, kHuge,
              "Limit on the 2-norm of the whole gradient. ranger-lite 2, others 0");
  options.Add("max-param-change", &max_change, 0, kHuge,
              "Limit on the 2-norm of one step's change to all weights. kaldi 2, others 0");

  options.Section("Single tensors (PATTERN is a shell pattern on the names that model-info shows)");
  options.AddRepeated("tensor-rate", &tensor_rates, "PATTERN=FACTOR on the learning rate");
  options.AddRepeated("tensor-decay", &tensor_decays, "PATTERN=FACTOR on weight decay, L1 and L2");
  options.AddRepeated("tensor-clamp", &tensor_clamps,
                      "PATTERN=LIMIT keeps weights within +-LIMIT; 0 lifts the model's own clamp");
  options.AddRepeated("freeze", &frozen, "PATTERN of tensors that are not trained");
}

void OptimizerOptions::Finish(const OptionSet& options) {
  using enum Method;
  const auto is = [&](auto... methods) { return ((method == methods) || ...); };
  const bool adam_family = is(kAdam, kAdamW, kAdamax, kRanger, kRangerLite);
  const bool stochastic = !is(kOwlqn);
  const MethodFacts& facts = FactsOf(method);
  const VariantOptions variant(options, "optimizer");
  variant.Settle("learning-rate", learning_rate, stochastic, DefaultRate(*this, facts));
  variant.Settle("momentum", momentum, is(kMomentum, kKaldi), is(kKaldi) ? 0 : 0.9);
  variant.Settle("beta1", beta1, adam_family, 0.9);
  variant.Settle("beta2", beta2, adam_family, 0.999);
  variant.Settle("bias-correction", bias_correction, is(kAdam, kAdamW), true);
  variant.Settle("rho", rho, is(kDecayedAdaGrad, kRmsProp, kAdaDelta), 0.95);
  variant.Settle("centered", centered, is(kRmsProp), false);
  variant.Settle("epsilon", epsilon, facts.epsilon > 0, facts.epsilon);
  variant.Settle("owlqn-history", history, is(kOwlqn), 10);
  variant.Settle("owlqn-tolerance", tolerance, is(kOwlqn), 1e-6);
  variant.Settle("weight-decay", weight_decay, stochastic, is(kAdamW) ? 0.01 : 0);
  variant.Settle("l2", l2, true, 0);
  variant.Settle("l1", l1, is(kOwlqn), 0);
  variant.Settle("clip-value", clip_value, stochastic, 0);
  variant.Settle("clip-norm", clip_norm, stochastic, is(kRangerLite) ? 2 : 0);
  variant.Settle("max-param-change", max_change, stochastic, is(kKaldi) ? 2 : 0);
  gathers = sparse != SparseUpdates::kOff;
  if (!is(kMomentum)) variant.Refuse("momentum-form");
  if (!stochastic) {
    variant.Refuse("tensor-rate");
    variant.Refuse("sparse-updates");
  }
  if (weight_decay.value_or(0) == 0 && *l2 == 0 && l1.value_or(0) == 0) {
    options.Refuse({"tensor-decay"}, "without --weight-decay, --l2 or --l1");
  }
  if (is(kRangerLite) && *weight_decay > 0 && *l2 > 0) {
    FailUsage("--l2 cannot be combined with the --weight-decay of --optimizer=ranger-lite");
  }
}

Layout OptimizerOptions::Adjust(const Layout& layout) const {
  std::vector<Segment> segments = layout.segments();
  SetByPatterns(segments, "tensor-rate", tensor_rates, &Segment::rate);
  SetByPatterns(segments, "tensor-decay", tensor_decays, &Segment::decay);
  SetByPatterns(segments, "tensor-clamp", tensor_clamps, &Segment::clamp);
  for (const std::string& pattern : frozen) {
    SetMatching(segments, "freeze", pattern, &Segment::rate, 0);
  }
  Layout adjusted;
  for (size_t i = 0; i < segments.size(); ++i) {
    if (segments[i].clamp == 0) segments[i].clamp = Segment().clamp;
    // What the model itself never trains, such as running statistics, no pattern can thaw.
    if (layout.segments()[i].rate == 0) segments[i].rate = 0;
    adjusted.Add(segments[i]);
  }
  if (adjusted.TrainedWeights() == 0)
    FailUsage("--freeze and --tensor-rate leave nothing to train");
  return adjusted;
}

std::string OptimizerOptions::MethodName() const { return FactsOf(method).name; }

}  // namespace hone
