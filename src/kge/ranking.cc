#include "kge/ranking.h"

#include <algorithm>
#include <numeric>

#include "compute/map.h"
#include "kge/ranking_kernels.h"

namespace hone::kge {
namespace {

std::vector<Triple> TriplesOf(const Graph& graph, Filter filter) {
  if (filter == Filter::kNone) return {};
  return graph.TriplesThrough(filter == Filter::kTrain        ? GraphSplit::kTrain
                              : filter == Filter::kTrainValid ? GraphSplit::kValid
                                                              : GraphSplit::kTest);
}

int64_t RankOf(const Standing& standing, Ties ties) {
  const auto tied = static_cast<int64_t>(standing.tied);
  const int64_t behind = ties == Ties::kBest ? 0 : ties == Ties::kWorst ? tied : (tied + 1) / 2;
  return 1 + static_cast<int64_t>(standing.higher) + behind;
}

// The host's part of ranking some triples. Those that ask the same query share its scores.
struct TrialPlan {
  TrialPlan() = default;
  TrialPlan(const QueryIndex& known, std::span<const Triple> ranked)
      : triples(ranked.begin(), ranked.end()) {
    const QueryIndex asked(known.type().OneHop(), triples);
    queries = asked.keys();
    for (const Triple& triple : triples) order.emplace_back(asked.Find(triple), order.size());
    std::ranges::sort(order);
    for (const auto& [query, position] : order) {
      Trial trial = {static_cast<int32_t>(query), triples[position][known.type().target], 0, 0};
      if (const int64_t row = known.Find(triples[position]); row != QueryIndex::kNoRow) {
        trial.first_known = known.offsets()[row];
        trial.end_known = known.offsets()[row + 1];
      }
      trials.push_back(trial);
    }
  }

  std::vector<Triple> triples;
  std::vector<Triple> queries;
  // For each trial, its query and the position of its triple.
  std::vector<std::pair<int64_t, int64_t>> order;
  std::vector<Trial> trials;
};

}  // namespace

Choices<Filter> FilterNames() {
  return {{"none", Filter::kNone},
          {"train", Filter::kTrain},
          {"train+valid", Filter::kTrainValid},
          {"train+valid+test", Filter::kAll}};
}

Choices<Ties> TieNames() {
  return {{"rounded-mean", Ties::kRoundedMean}, {"best", Ties::kBest}, {"worst", Ties::kWorst}};
}

struct Ranker::Known {
  Known(Device& device, QueryIndex facts)
      : index(std::move(facts)), answers(device, index.answers()) {}
  QueryIndex index;
  Buffer<int32_t> answers;
  // Each validation ranks the same triples again.
  TrialPlan last_plan;
};

struct Ranker::Trials {
  Trials(Device& device, size_t capacity) : list(device, capacity), standings(device, capacity) {}
  Buffer<Trial> list;
  Buffer<Standing> standings;
};

Ranker::Ranker(Device& device, const Architecture& net, const Parameters& parameters,
               const Graph& graph, Filter filter, Ties ties, uint64_t block_bytes)
    : device_(device),
      net_(net),
      ties_(ties),
      scorer_(device, net, parameters, block_bytes),
      filter_(TriplesOf(graph, filter)) {}

Ranker::~Ranker() = default;

Ranker::Known& Ranker::KnownFor(QueryType type) {
  for (const auto& known : known_) {
    if (known->index.type() == type) return *known;
  }
  return *known_.emplace_back(std::make_unique<Known>(
      device_, asked_ ? QueryIndex::For(*asked_, type, filter_) : QueryIndex(type, filter_)));
}

std::vector<Placing> Ranker::Rank(QueryType type, std::span<const Triple> triples) {
  if (triples.empty()) return {};
  Known& known = KnownFor(type);
  TrialPlan& plan = known.last_plan;
  if (!std::ranges::equal(plan.triples, triples)) plan = {known.index, triples};
  const std::vector<Trial>& trials = plan.trials;
  if (!trials_ || trials_->list.size() < trials.size()) {
    trials_ = std::make_unique<Trials>(device_, trials.size());
  }
  trials_->list.Upload(trials);

  scorer_.ScoreBlocks(type, plan.queries, [&](int64_t first, const Matrix& scores) {
    const auto start_of = [&](int64_t query) {
      return std::ranges::lower_bound(trials, query, {}, &Trial::query) - trials.begin();
    };
    const int64_t begin = start_of(first);
    ForEachRow(
        device_, {start_of(first + scores.rows) - begin, scores.cols},
        StandingOp{trials_->list.data() + begin, known.answers.data(), scores, first,
                   net_.CandidatesOf(type), with_losses_, trials_->standings.data() + begin});
  });

  const std::vector<Standing> standings = trials_->standings.Download();
  std::vector<Placing> placings(triples.size());
  for (size_t i = 0; i < trials.size(); ++i) {
    placings[plan.order[i].second] = {RankOf(standings[i], ties_), standings[i].loss};
  }
  return placings;
}

double RankMetrics::Mean(FunctionRef<double(const Placing&)> value) const {
  double sum = 0;
  for (const Placing& placing : placings_) sum += value(placing);
  return sum / placings_.size();
}

double RankMetrics::Mrr() const {
  return Mean([](const Placing& placing) { return 1.0 / placing.rank; });
}

double RankMetrics::MeanRank() const {
  return Mean([](const Placing& placing) -> double { return placing.rank; });
}

double RankMetrics::Hits(int64_t within) const {
  return Mean([&](const Placing& placing) -> double { return placing.rank <= within; });
}

double RankMetrics::Loss() const {
  return Mean([](const Placing& placing) -> double { return placing.loss; });
}

}  // namespace hone::kge
