#include "base/tool.h"
#include "binpack/statistics.h"

namespace {

constexpr std::string_view kUsage =
    R"(Check every entry of one or more binpacks, and print their totals as `key value` lines.

Usage:  binpack-info [options] IN...
 e.g.:  binpack-info games.binpack 'zstd -dc more.binpack.zst |'
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    const std::vector<std::string> files = tool.Parse(1, Tool::kAny);
    binpack::Statistics total;
    for (const std::string& file : files) {
      const binpack::Statistics counts = binpack::GatherStatistics(file);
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
  });
}
