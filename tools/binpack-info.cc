#include "base/tool.h"
#include "binpack/statistics.h"

namespace {

constexpr std::string_view kUsage =
    R"(Check every entry of one or more files, and print their totals as `key value` lines. With
--statistics, also histograms and what the filters of training would keep. Takes every format of
binpack-convert but PGN.

Usage:  binpack-info [options] IN...
 e.g.:  binpack-info games.binpack 'zstd -dc more.binpack.zst |'
        binpack-info --statistics --filter=nnue-pytorch --random-fen-skipping=10 games.binpack
)";

struct Filters {
  std::vector<std::string> names;
  std::vector<hone::binpack::FilterRules> rules;
};

// The filter that the options describe, or if none is given, each preset.
Filters ChooseFilters(hone::binpack::FilterOptions options, bool given) {
  if (given) return {{"filter"}, {options.Rules()}};
  Filters presets = {{"bullet", "nnue-pytorch"}, {options.Rules()}};
  options.preset = hone::binpack::FilterPreset::kNnuePytorch;
  presets.rules.push_back(options.Rules());
  return presets;
}

void ReportVerdicts(const std::string& name, const hone::binpack::VerdictCounts& verdicts) {
  using namespace hone::binpack;
  for (int number = 0; number <= kKept; ++number) {
    const auto verdict = static_cast<Verdict>(number);
    if (verdict != kKept && verdicts.of[verdict] == 0) continue;
    const char* key = verdict == kKept      ? "kept"
                      : verdict == kSkipped ? "score-32002"
                                            : RuleName(verdict);
    hone::Report(fmt::format("{:<38}", name + ":" + key),
                 fmt::format("{:6.2f}%", 100 * verdicts.Share(verdict)));
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    bool statistics = false;
    tool.options().Add("statistics", &statistics,
                       "Also print histograms, and what each preset would keep, or else the filter "
                       "that the options below describe");
    const size_t first_filter_option = tool.options().all().size();
    binpack::FilterOptions filter;
    filter.Register(tool.options());
    const size_t options_end = tool.options().all().size();
    const std::vector<std::string> files = tool.Parse(1, Tool::kAny);
    std::vector<std::string_view> given;
    for (size_t i = first_filter_option; i < options_end; ++i) {
      if (tool.options().all()[i].given) given.push_back(tool.options().all()[i].name);
    }
    if (!statistics) tool.options().Refuse(given, "without --statistics");
    const Filters filters = statistics ? ChooseFilters(filter, !given.empty()) : Filters();

    binpack::Statistics total;
    for (const std::string& file : files) {
      const binpack::Statistics counts = binpack::GatherStatistics(file, filters.rules);
      if (files.size() > 1) Log("{}: {} entries in {} bytes", file, counts.entries, counts.bytes);
      total += counts;
    }
    Report("entries", total.entries);
    Report("chains", total.chains);
    Report("chunks", total.chunks);
    Report("bytes", total.bytes);
    Report("castlings", total.castlings);
    Report("en-passant", total.en_passants);
    Report("promotions", total.promotions);
    Report("score-32002", total.skipped);
    Report("in-check", total.in_check);
    Report("in-check-or-capture", total.in_check_or_capture);
    Report("score-sum", total.score_sum);
    total.histograms.Report();
    for (size_t i = 0; i < total.verdicts.size(); ++i)
      ReportVerdicts(filters.names[i], total.verdicts[i]);
  });
}
