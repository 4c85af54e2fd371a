#include "kge/objective_options.h"

#include <algorithm>

#include "base/log.h"
#include "base/machine.h"
#include "base/option_values.h"

namespace hone::kge {
namespace {

constexpr double kHuge = 1e30;
constexpr int kHighestPower = 8;

void CheckRate(std::string_view option, float& rate, bool auto_correct) {
  if (rate < 0 && auto_correct) {
    Log("Correcting --{} from {} to 0", option, rate);
    rate = 0;
  }
  if (rate < 0 || rate >= 1) {
    FailUsage("--{}: expected 0 or more and less than 1, found {}{}", option, rate,
              rate < 0 ? "; --auto-correct takes it as 0" : "");
  }
}

void RegisterPenalty(PenaltyOptions& penalty, OptionSet& options) {
  options.AddChoice(
      "penalty", &penalty.kind,
      {{"none", PenaltyKind::kNone}, {"lp", PenaltyKind::kLp}, {"n3", PenaltyKind::kN3}},
      "lp sums |x|^p / p over a row; n3 takes p = 3 and a complex number as one x");
  options.Add("penalty-power", &penalty.power, 1, kHighestPower, "For lp: p");
  options.Add("weighted-penalty", &penalty.weighted,
              "Penalise the rows of the batch's triples, rather than all rows alike");
  options.Add("entity-penalty", &penalty.entities, 0, kHuge, "Weight of the penalty on entities");
  options.Add("relation-penalty", &penalty.relations, 0, kHuge, "The same on relations");
  options.Add("core-penalty", &penalty.core, 0, kHuge, "For tucker: weight of the core's Lp norm");
  options.Add("normalize-entities", &penalty.entity_norm, 0, kHighestPower,
              "p, to keep every entity at length 1 in the Lp norm; 0 does not");
  options.Add("normalize-relations", &penalty.relation_norm, 0, kHighestPower,
              "The same for relations");
}

void FinishPenalty(const OptionSet& options, const Architecture& net, PenaltyKind kind) {
  if (kind == PenaltyKind::kNone) {
    options.Refuse({"weighted-penalty", "entity-penalty", "relation-penalty", "core-penalty"},
                   "with --penalty=none");
  }
  if (kind != PenaltyKind::kLp) options.Refuse({"penalty-power"}, "without --penalty=lp");
  if (net.scorer != Scorer::kTucker) options.Refuse({"core-penalty"}, "without --scorer=tucker");
}

}  // namespace

void ObjectiveOptions::Register(OptionSet& options) {
  options.Section("Queries and loss");
  options.Add("queries", &queries,
              "Query types, each with an optional weight, as sp_,_po,s_o:0.5. `all` is sp_ _po s_o "
              "s^_ _^o ^p_ _p^ s_^ ^_o; sp_2 and the like reach over several hops");
  options.AddChoice("regime", &regime, {{"kvsall", Regime::kKvsAll}, {"1vsall", Regime::kOneVsAll}},
                    "An example is a query with all its answers, or a triple");
  options.AddChoice("labels", &labels, {{"set", LabelKind::kSet}, {"count", LabelKind::kCount}},
                    "count weighs an answer of a ^ query by the triples that give it");
  options.Add("predict-reciprocals", &predict_reciprocals,
              "Ask for relations in both directions, with the reciprocals among the candidates");
  options.AddChoice("loss", &loss, {{"kl", Loss::kKl}, {"bce", Loss::kBce}},
                    "Divergence from a softmax, or a sigmoid for each candidate");
  options.Add("bce-offset", &bce_offset, "For bce: added to every score");
  options.Add("label-smoothing", &smoothing, "Share of each label that is taken away, below 1");
  options.AddChoice("smoothing-form", &smoothing_form,
                    {{"standard", SmoothingForm::kStandard}, {"libkge", SmoothingForm::kLibKge}},
                    "standard spreads that share over the N candidates; libkge gives each 1/N");
  options.Add("auto-correct", &auto_correct,
              "Raise a smoothing or dropout rate that is too low, rather than refusing it");
  options.Add("fused-loss", &fused_loss,
              "Let a GPU in mixed precision find scores and loss in one kernel; its speed is "
              "unmeasured");

  options.Section("Regularisation (the defaults shown are those of the default scorer)");
  options.Add("entity-dropout", &dropout.entities, "Rate for queries' and candidates' entities");
  options.Add("relation-dropout", &dropout.relations, "The same for relations");
  options.Add("channel-dropout", &dropout.channels, "For conve, of whole feature maps: 0.2");
  options.Add("projection-dropout", &dropout.projection, "For conve, after the projection: 0.3");
  RegisterPenalty(penalty, options);

  options.Section("Memory");
  score_memory.bytes = FitToMemory(score_memory.bytes, 8);
  options.Add("score-memory", &score_memory, "For the scores of a sub-batch, and of a validation");
  options.Add("sub-batch-size", &sub_batch_size, 1, 1 << 30,
              "Queries scored at once; by default as many as fit into --score-memory");
  options.Add("index-memory", &index_memory,
              "Limit on the size of a multi-hop index; by default half of the memory");
}

void ObjectiveOptions::Finish(const OptionSet& options, const Architecture& net) {
  const std::vector<WeightedType> types = Types();
  bool predicts_relations = false;
  bool hops = false;
  for (const auto& [type, weight] : types) {
    net.CheckCanScore(type);
    predicts_relations |= type.PredictsRelation();
    hops |= type.hops > 1;
  }
  if (!hops) options.Refuse({"index-memory"}, "without a multi-hop query type");
  if (predict_reciprocals && !(predicts_relations && net.reciprocal)) {
    FailUsage("--predict-reciprocals needs --reciprocal and a query type such as s_o");
  }
  CheckRate("label-smoothing", smoothing, auto_correct);
  CheckRate("entity-dropout", dropout.entities, auto_correct);
  CheckRate("relation-dropout", dropout.relations, auto_correct);
  CheckRate("channel-dropout", dropout.channels, auto_correct);
  CheckRate("projection-dropout", dropout.projection, auto_correct);
  if (regime == Regime::kOneVsAll) {
    if (hops) FailUsage("--regime=1vsall has one answer a query, so it has no multi-hop types");
    if (smoothing > 0) options.Refuse({"label-smoothing"}, "with --regime=1vsall");
    options.Refuse({"labels", "smoothing-form"}, "with --regime=1vsall");
    smoothing = 0;
  }
  if (smoothing == 0 && !options.Given("label-smoothing")) {
    options.Refuse({"smoothing-form"}, "without --label-smoothing");
  }
  if (fused_loss && (net.is_distance() || net.scorer == Scorer::kConvE)) {
    options.Refuse({"fused-loss"}, "with transe, rotate and conve, whose scores stay fp32");
  }
  if (loss == Loss::kKl) options.Refuse({"bce-offset"}, "with --loss=kl");
  if (loss == Loss::kBce && labels == LabelKind::kCount) {
    FailUsage("--labels=count gives labels above 1, for which --loss=bce has no minimum");
  }
  if (labels == LabelKind::kCount && !HasWildcards()) {
    options.Refuse({"labels"}, "without a ^ query type, since no triple stands twice");
  }
  if (net.scorer != Scorer::kConvE) {
    options.Refuse({"channel-dropout", "projection-dropout"}, "without --scorer=conve");
  }
  FinishPenalty(options, net, penalty.kind);
}

void ObjectiveOptions::FitSmoothing(const Architecture& net) {
  if (smoothing_form != SmoothingForm::kLibKge || smoothing == 0) return;
  // Below 1/N an answer's label would exceed 1. kl normalises that away for relations; bce cannot.
  int32_t fewest = net.entity_count;
  for (const auto& [type, weight] : Types()) {
    if (loss == Loss::kBce) fewest = std::min(fewest, CandidateCount(net, type.PredictsRelation()));
  }
  const float least = 1.0F / fewest;
  if (smoothing >= least) return;
  if (!auto_correct || fewest == 1) {
    FailUsage("--label-smoothing: the libkge form needs at least 1/{} on this graph, found {}{}",
              fewest, smoothing, fewest == 1 ? "" : "; --auto-correct raises it");
  }
  Log("Correcting --label-smoothing from {} to 1/{}", smoothing, fewest);
  smoothing = least;
}

bool ObjectiveOptions::HasWildcards() const {
  return std::ranges::any_of(Types(), &QueryType::HasWildcard, &WeightedType::type);
}

int32_t ObjectiveOptions::CandidateCount(const Architecture& net, bool predicts_relation) const {
  return predicts_relation ? net.relation_count * (predict_reciprocals ? 2 : 1) : net.entity_count;
}

OptionValues ObjectiveOptions::Identity(const Architecture& net) const {
  OptionValues values = ValuesOf(*this);
  values.erase("auto-correct");
  values.erase("fused-loss");
  values.erase("index-memory");
  // Only batch normalisation feels the size of a sub-batch.
  if (net.scorer != Scorer::kConvE) {
    values.erase("score-memory");
    values.erase("sub-batch-size");
  }
  return values;
}

}  // namespace hone::kge
