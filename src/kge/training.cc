#include "kge/training.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "io/shared_input.h"
#include "kge/named_model.h"
#include "nnet/transfer.h"
#include "train/trainer.h"

namespace hone::kge {
namespace {

constexpr double kMostEpochs = 1e9;

OptionValues Defaults() {
  return {{"entity-dropout", "0.1"},    {"relation-dropout", "0.1"}, {"penalty", "n3"},
          {"weighted-penalty", "true"}, {"entity-penalty", "0.02"},  {"relation-penalty", "0.02"},
          {"batch-size", "256"},        {"epochs", "200"},           {"optimizer", "adagrad"},
          {"learning-rate", "0.3"},     {"early-stopping", "5"}};
}

// Where a scorer needs others.
OptionValues DefaultsOf(Scorer scorer) {
  switch (scorer) {
    case Scorer::kTransE:
      return {{"learning-rate", "0.1"}};
    case Scorer::kRotatE:
      // An angle is no better for being small, and a scaled one is another rotation.
      return {{"learning-rate", "0.1"}, {"relation-dropout", "0"}, {"relation-penalty", "0"}};
    case Scorer::kRescal:
    case Scorer::kTucker:
      return {{"learning-rate", "0.1"}, {"dimension", "128"}};
    case Scorer::kConvE:
      return {{"learning-rate", "0.03"},
              {"dimension", "288"},
              {"channel-dropout", "0.2"},
              {"projection-dropout", "0.3"}};
    default:
      return {};
  }
}

void SetDefaults(OptionSet& options, const OptionValues& defaults) {
  for (const auto& [name, value] : defaults) options.SetDefault(name, value);
}

// Refuses each option of a struct, apart from one.
template <class Options>
void RefuseAll(const OptionSet& options, std::string_view when, std::string_view except = {}) {
  Options unused;
  OptionSet names;
  unused.Register(names);
  for (const OptionSet::Option& option : names.all()) {
    if (option.name != except) options.Refuse({option.name}, when);
  }
}

// Selecting on a type that is not trained would keep an arbitrary model.
std::string QueriesToValidate(const std::vector<WeightedType>& trained) {
  std::vector<std::string> links;
  std::vector<std::string> others;
  for (const WeightedType& entry : trained) {
    const std::string name = entry.type.Name();
    (name == "sp_" || name == "_po" ? links : others).push_back(name);
  }
  return Join(links.empty() ? others : links, ",");
}

int64_t StepsIn(double epochs, double steps_per_epoch) {
  return std::max<int64_t>(1, std::llround(epochs * steps_per_epoch));
}

}  // namespace

// The graph, and the starting model on its device.
struct GraphTrainer::Start {
  Graph graph;
  std::unique_ptr<Device> device;
  Parameters parameters;
};

GraphTrainer::GraphTrainer(OptionSet& options) : options_(options) {
  net_.Register(options);
  init_.Register(options);
  options.Add("initial-model", &initial_model_, "Start from this model, in place of all the above");
  options.Add("forward-only", &forward_only_,
              "Print the loss of one pass without dropout, and write no model");
  objective_.Register(options);
  reading_.Register(options);
  loop_.Register(options);
  options.Section("Validation by ranking");
  validation_.Register(options);
  options.Add("validation-epochs", &validation_epochs_, 1 / kMostEpochs, kMostEpochs,
              "Epochs between validations, in place of --validation-interval");
  options.Add("warmup-epochs", &warmup_epochs_, 0, kMostEpochs, "In place of --warmup-steps");
  device_.Register(options);
  SetDefaults(options, Defaults());
}

void GraphTrainer::FinishOptions() {
  SetDefaults(options_, DefaultsOf(net_.scorer));
  if (initial_model_.empty()) {
    net_.Finish(options_);
    init_.Finish(options_, net_);
  }
  objective_.Finish(options_, net_);
  const PenaltyOptions& penalty = objective_.penalty;
  if (penalty.kind != PenaltyKind::kNone && !penalty.weighted &&
      !(options_.Given("entity-penalty") && options_.Given("relation-penalty"))) {
    FailUsage(
        "--weighted-penalty=false sums over all rows, for which the default weights are far too "
        "large; give --entity-penalty and --relation-penalty");
  }
  options_.SetDefault("validation-queries", QueriesToValidate(objective_.Types()));
  for (const QueryType type : ParseUnweightedTypes(validation_.queries)) net_.CheckCanScore(type);
}

Model GraphTrainer::ReadInitialModel() {
  RefuseAll<InitOptions>(options_, "with --initial-model");
  options_.Refuse({"valid-fraction", "test-fraction"}, "with --initial-model, whose split stands");
  NamedModel stored = NamedModel::Read(initial_model_);
  // An option of the architecture may be given, if it agrees.
  for (const auto& [name, value] : stored.model.header.architecture) {
    if (options_.Find(name) == nullptr) continue;
    if (options_.Given(name) && options_.Find(name)->format() != value) {
      FailUsage("--{}: {} has {}", name, initial_model_, value);
    }
    options_.Set(name, value);
  }
  net_.Finish(options_);
  net_ = stored.net;
  FinishOptions();
  if (objective_.HasWildcards() && !net_.wildcards) {
    Fail("{} has no wildcard rows, so it cannot be trained on ^ queries", initial_model_);
  }
  return std::move(stored.model);
}

GraphTrainer::Start GraphTrainer::Load(const std::string& graph_name, uint64_t seed,
                                       const Site& site) {
  for (const std::string& name : {graph_name, initial_model_})
    CheckEveryRankCanRead(name, site.ranks());
  Model model;
  Graph graph;
  if (initial_model_.empty()) {
    FinishOptions();
    graph = LoadGraph(graph_name, reading_, seed);
    net_.wildcards = objective_.HasWildcards();
    net_.entity_count = graph.entity_count();
    net_.relation_count = graph.relation_count();
    model = NewModel(net_, init_, seed);
  } else {
    model = ReadInitialModel();
    graph = LoadGraphForModel(graph_name, reading_, model);
  }
  if (graph.train.empty()) Fail("{}: expected training triples, found none", graph_name);
  objective_.FitSmoothing(net_);
  std::unique_ptr<Device> device = site.OpenDevice(device_);
  Parameters parameters = UploadModel(*device, model, net_.MakeLayout());
  return {std::move(graph), std::move(device), std::move(parameters)};
}

void GraphTrainer::FinishLoopOptions(bool can_validate) {
  if (options_.Given("validation-interval")) {
    options_.Refuse({"validation-epochs"}, "with --validation-interval");
  }
  if (options_.Given("warmup-epochs")) options_.Refuse({"warmup-fraction"}, "with --warmup-epochs");
  if (options_.Given("warmup-steps")) options_.Refuse({"warmup-epochs"}, "with --warmup-steps");
  if (loop_.optimizer.method == Method::kOwlqn) {
    options_.Refuse({"warmup-epochs"}, "with --optimizer=owlqn");
  }
  if (!can_validate) {
    RefuseAll<ValidationOptions>(options_, "without a valid split");
    options_.Refuse({"validation-epochs"}, "without a valid split");
  }
  if (!can_validate || loop_.rolling_validation > 0) options_.SetDefault("early-stopping", "0");
  loop_.Finish(options_);
}

void GraphTrainer::Train(const std::string& graph_name, const std::string& model_name,
                         uint64_t seed) {
  CheckNotAnInput(model_name, std::vector{graph_name, initial_model_});
  Site site(options_, loop_.cluster);
  const std::unique_ptr<Output> output = site.OpenModelOutput(model_name);
  Start start = Load(graph_name, seed, site);
  Device& device = *start.device;
  const bool can_validate = !start.graph.valid.empty();
  FinishLoopOptions(can_validate);
  const bool by_batches = loop_.optimizer.method != Method::kOwlqn;
  auto task = std::make_unique<GraphTask>(
      GraphTaskInputs{device, net_, start.parameters, start.graph, objective_, validation_,
                      loop_.batch_size, seed, by_batches, site.ranks()});
  const double examples_per_step =
      1.0 * loop_.batch_size * loop_.cluster.BatchesInGivenStep(site.ranks().size());
  const double steps_per_epoch =
      by_batches ? loop_.epoch_size.value_or(task->examples_per_pass()) / examples_per_step : 1;
  Log("An epoch is {} examples in {} batches", task->examples(), task->batches_per_epoch());
  if (warmup_epochs_ > 0) loop_.schedule.warmup_steps = StepsIn(warmup_epochs_, steps_per_epoch);
  if (can_validate) {
    loop_.validation_interval =
        loop_.validation_interval.value_or(StepsIn(validation_epochs_, steps_per_epoch));
    Log("Validation ranks {} triples for {}, filtered with {}", start.graph.valid.size(),
        validation_.queries, options_.Find("validation-filter")->format());
  }
  task->AfterUpdate();
  const ModelHeader header = net_.ToHeader();
  Model graph_alone;
  AttachGraph(start.graph, graph_alone);
  hone::Train({device, start.parameters, *task, header, seed, *output, initial_model_,
               graph_alone.tensors, site.cluster()},
              loop_, [&] {
                task.reset();
                Model model = DownloadModel(device, header, start.parameters.layout,
                                            start.parameters.weights.data());
                AttachGraph(start.graph, model);
                WriteModel(model, *output);
                Log("Wrote {}", output->name());
              });
}

void GraphTrainer::ReportLoss(const std::string& graph_name, uint64_t seed) {
  constexpr std::string_view kWhen = "with --forward-only";
  RefuseAll<ValidationOptions>(options_, kWhen);
  RefuseAll<TrainerOptions>(options_, kWhen, "batch-size");
  options_.Refuse({"validation-epochs", "warmup-epochs", "entity-dropout", "relation-dropout",
                   "channel-dropout", "projection-dropout", "normalize-entities",
                   "normalize-relations", "fused-loss"},
                  kWhen);
  const Site site(options_, loop_.cluster);
  Start start = Load(graph_name, seed, site);
  const Evaluation result =
      MeasureLoss({*start.device, net_, start.parameters, start.graph, objective_, validation_,
                   loop_.batch_size, seed, true, site.ranks()});
  if (!site.ranks().leads()) return;
  Report("loss", fmt::format("{:.7g}", result.metrics[0] - result.metrics[1]));
  Report("penalty", fmt::format("{:.7g}", result.metrics[1]));
  Report("examples", result.examples);
}

}  // namespace hone::kge
