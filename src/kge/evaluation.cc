#include "kge/evaluation.h"

#include <algorithm>

#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "kge/query_list.h"

namespace hone::kge {
namespace {

// Progress is shown between pieces of about this many scores.
constexpr int64_t kScoresPerPiece = int64_t{1} << 30;

void ReportMetrics(const std::string& prefix, const RankMetrics& ranks,
                   const std::vector<int>& hits) {
  const auto report = [&](const std::string& key, double value) {
    Report(prefix + key, fmt::format("{:.7g}", value));
  };
  Report(prefix + "queries", ranks.queries());
  report("mrr", ranks.Mrr());
  report("mean-rank", ranks.MeanRank());
  for (const int within : hits) report(fmt::format("hits@{}", within), ranks.Hits(within));
}

void ReportSettings(EvaluationOptions options) {
  OptionSet settings;
  options.Register(settings);
  for (const char* name : {"split", "filter", "ties"}) Report(name, settings.Find(name)->format());
}

}  // namespace

void EvaluationOptions::Register(OptionSet& options) {
  Choices<GraphSplit> splits;
  for (const GraphSplit one : kSplits) splits.emplace_back(SplitName(one), one);
  options.Section("Ranking");
  options.AddChoice("split", &split, splits, "The triples that are ranked");
  options.Add("queries", &queries,
              "Query types, of which each triple asks one each; `all` is the nine of one hop");
  options.AddChoice("filter", &filter, FilterNames(), "Splits whose triples are no rivals");
  options.AddChoice("ties", &ties, TieNames(), "Rank of an answer that ties");
  options.Add("hits", &hits, "The ranks n for which hits@n is printed");
  options.Add("by-relation", &by_relation, "Also print the metrics of each relation");
  name_cells.Register(options);
  options.Add("score-memory", &score_memory, "For the scores of a block of queries");
}

void EvaluationOptions::Check() const {
  ParseUnweightedTypes(queries);
  if (std::ranges::any_of(hits, [](int within) { return within < 1; })) {
    FailUsage("--hits: expected ranks of 1 or more, found {}", FormatValue(hits));
  }
}

void ReportRanking(Device& device, const Architecture& net, const Parameters& parameters,
                   const GraphToRank& input, const EvaluationOptions& options) {
  const Graph& graph = input.graph;
  const std::span<const Triple> triples = input.ranked;
  if (triples.empty()) {
    Fail("the graph has no {} triples; --split chooses others", SplitName(options.split));
  }
  const std::vector<QueryType> types = ParseUnweightedTypes(options.queries);
  for (const QueryType type : types) net.CheckCanScore(type);
  Ranker ranker(device, net, parameters, graph, options.filter, options.ties,
                options.score_memory.bytes);
  ranker.AskOnly(triples);
  ranker.SkipLosses();
  RankMetrics overall;
  std::vector<RankMetrics> by_type(types.size());
  std::vector<RankMetrics> by_relation(options.by_relation ? net.relation_count : 0);
  {
    Progress progress("queries", types.size() * triples.size());
    for (size_t type = 0; type < types.size(); ++type) {
      const size_t piece = std::max<int64_t>(1, kScoresPerPiece / net.CandidatesOf(types[type]));
      for (size_t first = 0; first < triples.size(); first += piece) {
        ThrowIfStopped();
        const std::vector<Placing> placings = ranker.Rank(
            types[type], triples.subspan(first, std::min(piece, triples.size() - first)));
        overall.Add(placings);
        by_type[type].Add(placings);
        for (size_t i = 0; i < placings.size() && options.by_relation; ++i) {
          by_relation[triples[first + i].relation].Add({&placings[i], 1});
        }
        progress.Update(overall.queries());
      }
    }
  }

  ReportSettings(options);
  Report("triples", triples.size());
  ReportMetrics("", overall, options.hits);
  for (size_t type = 0; type < types.size(); ++type) {
    ReportMetrics(types[type].Name() + ".", by_type[type], options.hits);
  }
  NameCells cells = options.name_cells;
  for (size_t relation = 0; relation < by_relation.size(); ++relation) {
    if (by_relation[relation].queries() == 0) continue;
    const std::string prefix = fmt::format("relation.{}.", relation);
    Report(prefix + "name", cells(graph.relations[relation]));
    ReportMetrics(prefix, by_relation[relation], options.hits);
  }
}

}  // namespace hone::kge
