#pragma once

// What ranks must agree on, or one would wait for ever for another. All of it is collective.

#include "base/options.h"
#include "base/ranks.h"
#include "train/task.h"

namespace hone {

bool OnAnyRank(Ranks& ranks, bool holds);
std::string OfLeader(Ranks& ranks, std::string_view own);
// With the examples and the weight of all.
Batch OfAllRanks(Ranks& ranks, Batch own);
// The signal that asked some rank to stop, or 0.
int StopSignalOfAnyRank(Ranks& ranks);
// Fails on a rank whose values are not the leader's.
void CheckSameAsLeader(Ranks& ranks, const OptionValues& own);

}  // namespace hone
