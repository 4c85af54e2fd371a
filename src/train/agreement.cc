#include "train/agreement.h"

#include <algorithm>
#include <array>

#include "base/signals.h"

namespace hone {

bool OnAnyRank(Ranks& ranks, bool holds) {
  std::array votes = {holds ? 1.0 : 0.0};
  ranks.Sum(votes);
  return votes.front() > 0;
}

std::string OfLeader(Ranks& ranks, std::string_view own) {
  return ranks.Gather(ranks.leads() ? own : "").front();
}

Batch OfAllRanks(Ranks& ranks, Batch own) {
  std::array sums = {static_cast<double>(own.examples), own.weight};
  ranks.Sum(sums);
  own.examples = static_cast<int64_t>(sums[0]);
  own.weight = sums[1];
  return own;
}

int StopSignalOfAnyRank(Ranks& ranks) {
  for (const std::string& signal : ranks.Gather(std::to_string(StopSignal()))) {
    if (signal != "0") return std::stoi(signal);
  }
  return 0;
}

void CheckSameAsLeader(Ranks& ranks, const OptionValues& own) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : own) lines.push_back(fmt::format("{}={}", name, value));
  const std::string text = Join(lines, "\n");
  const std::string expected = OfLeader(ranks, text);
  if (text == expected) return;
  const auto differs = std::ranges::mismatch(text, expected).in1 - text.begin();
  const size_t start = differs == 0 ? 0 : text.rfind('\n', differs - 1) + 1;
  const auto line_of = [&](const std::string& all) {
    return all.substr(start, all.find('\n', start) - start);
  };
  Fail("all ranks must have the same options and files, but rank 0 has {} and rank {} has {}",
       line_of(expected), ranks.rank(), line_of(text));
}

}  // namespace hone
