#include "kge/predict.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/log.h"
#include "compute/device_options.h"
#include "kge/named_model.h"
#include "kge/query_index.h"
#include "kge/query_reader.h"
#include "kge/query_scorer.h"

namespace hone::kge {
namespace {

using Hide = PredictOptions::Hide;

// Answers wait in memory until every type of query in their block is scored.
constexpr int64_t kMostWaitingAnswers = 1 << 20;

struct Answer {
  float score;
  int32_t id;

  bool operator<(const Answer& other) const {
    return score != other.score ? score > other.score : id < other.id;
  }
};

// Candidates are passed over so many at a time, where their ids follow each other.
constexpr int kRun = 32;

bool StartsWithLosingRun(std::span<const int32_t> candidates, std::span<const float> scores,
                         float to_beat) {
  if (candidates.size() < kRun || candidates[kRun - 1] - candidates[0] != kRun - 1) return false;
  const float* const run = &scores[candidates[0]];
  int losers = 0;
  for (int i = 0; i < kRun; ++i) losers += run[i] <= to_beat;
  return losers == kRun;
}

// The `top` best of `candidates` that are not `hidden`, best first. Both lists ascend.
std::vector<Answer> BestAnswers(std::span<const float> scores, std::span<const int32_t> candidates,
                                std::span<const int32_t> hidden, int64_t top) {
  std::vector<Answer> best;  // A heap, with the worst on top.
  // Nothing compares as at most NaN, so until the heap is full every candidate gets by.
  float to_beat = NAN;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (i % kRun == 0 && StartsWithLosingRun(candidates.subspan(i), scores, to_beat)) {
      i += kRun - 1;
      continue;
    }
    const int32_t id = candidates[i];
    if (scores[id] <= to_beat) continue;
    const Answer answer = {std::isnan(scores[id]) ? -INFINITY : scores[id], id};
    const bool is_full = std::ssize(best) == top;
    if ((is_full && best.front() < answer) || std::ranges::binary_search(hidden, id)) continue;
    if (is_full) {
      std::pop_heap(best.begin(), best.end());
      best.pop_back();
    }
    best.push_back(answer);
    std::push_heap(best.begin(), best.end());
    if (std::ssize(best) == top) to_beat = best.front().score;
  }
  std::sort_heap(best.begin(), best.end());
  return best;
}

// What the queries of one type share.
struct TypeContext {
  QueryType type;
  QueryIndex known;
  QueryIndex trained;
  std::vector<int32_t> candidates;
};

class Predictor {
 public:
  Predictor(const NamedModel& named, const QueryReader& reader, std::span<const TypedQuery> queries,
            PredictOptions& options)
      : graph_(named.graph), options_(options) {
    std::vector<Triple> known = graph_.TriplesThrough(GraphSplit::kTest);
    if (!options.graph.empty()) {
      const std::vector<Triple> more =
          LoadGraphForModel(options.graph, options.reading, named.model)
              .TriplesThrough(GraphSplit::kTest);
      known.insert(known.end(), more.begin(), more.end());
    }
    const std::vector<int32_t> listed = ListedCandidates(reader, queries);
    for (const TypedQuery& query : queries) {
      const QueryType type = query.type;
      if (std::ranges::count(contexts_, type, &TypeContext::type) > 0) continue;
      named.net.CheckCanScore(type);
      std::vector<int32_t> candidates = listed;
      if (listed.empty()) {
        candidates.resize(named.net.CandidatesOf(type));
        std::iota(candidates.begin(), candidates.end(), 0);
      }
      const std::span<const Triple> trained = graph_.train;
      std::vector<Triple> asked;
      for (const TypedQuery& other : queries) {
        if (other.type == type) asked.push_back(other.given);
      }
      contexts_.push_back(
          {type, QueryIndex::For(asked, type, known),
           QueryIndex::For(asked, type, options.hide == Hide::kTrain ? trained : trained.first(0)),
           std::move(candidates)});
    }
  }

  void AnswerBlock(QueryScorer& scorer, std::span<const TypedQuery> queries, Output& output) {
    std::vector<std::string> rows(queries.size());
    for (const TypeContext& context : contexts_) {
      std::vector<Triple> given;
      std::vector<std::string*> places;
      for (size_t i = 0; i < queries.size(); ++i) {
        if (queries[i].type != context.type) continue;
        given.push_back(queries[i].given);
        places.push_back(&rows[i]);
      }
      if (given.empty()) continue;
      const QueryIndex& hidden = options_.hide == Hide::kKnown ? context.known : context.trained;
      std::vector<std::vector<Answer>> best(given.size());
      scorer.Score(context.type, given, [&](int64_t i, std::span<const float> scores) {
        best[i] = BestAnswers(scores, context.candidates, hidden.AnswersTo(given[i]), options_.top);
      });
      for (size_t i = 0; i < best.size(); ++i) *places[i] = FormatRows(context, given[i], best[i]);
    }
    for (const std::string& text : rows) output.Write(text);
  }

  int64_t unanswered() const { return unanswered_; }

 private:
  std::vector<int32_t> ListedCandidates(const QueryReader& reader,
                                        std::span<const TypedQuery> queries) const {
    if (options_.candidates.empty()) return {};
    const QueryType first = queries[0].type;
    for (const TypedQuery& query : queries) {
      if (query.type.PredictsRelation() == first.PredictsRelation()) continue;
      FailUsage("--candidates cannot serve both queries for entities and queries for relations");
    }
    return reader.ReadCandidates(options_.candidates, first.target);
  }

  std::string FormatRows(const TypeContext& context, Triple triple, std::span<const Answer> best) {
    const std::span<const int32_t> known = context.known.AnswersTo(triple);
    std::string rows;
    int64_t rank = 0;
    for (const Answer& answer : best) {
      triple[context.type.target] = answer.id;
      for (const Slot slot : kSlots) {
        rows += triple[slot] == kNoId ? "^" : options_.cells(graph_.NamesIn(slot)[triple[slot]]);
        rows += '\t';
      }
      rows += fmt::format("{}\t{:.6g}\t{}\n", ++rank, answer.score,
                          std::ranges::binary_search(known, answer.id) ? "yes" : "no");
    }
    unanswered_ += rank == 0;
    return rows;
  }

  const Graph& graph_;
  PredictOptions& options_;
  std::vector<TypeContext> contexts_;
  int64_t unanswered_ = 0;
};

}  // namespace

void PredictOptions::Register(OptionSet& options) {
  options.Add("queries", &queries, "A file of queries, one a row, as TSV or CSV");
  options.Add("type", &type, "A query type such as _po or sp_2; a query is then its given names");
  options.Add("top", &top, 1, INT32_MAX, "Answers to each query");
  options.Add("candidates", &candidates, "A file of names, one a line, to choose answers among");
  options.AddChoice("hide", &hide,
                    {{"known", Hide::kKnown}, {"train", Hide::kTrain}, {"none", Hide::kNothing}},
                    "Which facts to leave out of the answers");
  options.Add("graph", &graph, "More known facts, beside the splits that the model carries");
  cells.Register(options);
  reading.RegisterReading(options);
}

void PredictOptions::Finish(const OptionSet& options, bool has_words) const {
  if (has_words == !queries.empty()) {
    FailUsage("expected either a query after MODEL or --queries=FILE");
  }
  if (!graph.empty()) return;
  options.Refuse({"columns", "header", "skip-lines"}, "without --graph");
  if (queries.empty()) options.Refuse({"delimiter", "quotes"}, "without --graph or --queries");
}

void Predict(const std::string& model_file, std::span<const std::string> words,
             PredictOptions options, const DeviceOptions& device_options) {
  std::optional<QueryType> type;
  if (!options.type.empty()) type = QueryType::Parse(options.type);
  NamedModel named = NamedModel::Read(model_file);
  const QueryReader reader(named.graph, type);
  const std::vector<std::string_view> names(words.begin(), words.end());
  const std::vector<TypedQuery> queries = names.empty()
                                              ? reader.ReadQueries(options.queries, options.reading)
                                              : std::vector{reader.Parse(names, "the query")};
  Predictor predictor(named, reader, queries, options);

  const std::unique_ptr<Device> device = OpenDevice(device_options);
  const Parameters parameters = named.MoveWeightsTo(*device);
  QueryScorer scorer(*device, named.net, parameters);
  Output output("-", IfExists::kFail);
  output.Write("subject\trelation\tobject\trank\tscore\tknown\n");
  const size_t block = std::max<int64_t>(kMostWaitingAnswers / options.top, 1);
  for (size_t first = 0; first < queries.size(); first += block) {
    predictor.AnswerBlock(
        scorer, std::span(queries).subspan(first, std::min(block, queries.size() - first)), output);
  }
  output.Commit();
  if (predictor.unanswered() > 0) {
    Warn("{} queries have no answer, as every candidate is a known fact; --hide=none shows those",
         predictor.unanswered());
  }
}

}  // namespace hone::kge
