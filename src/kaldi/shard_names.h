#pragma once

// Tables with an archive for each job, such as `ark:egs.RANK.ark`. RANK stands for a number from 1,
// unless it is part of a longer word, of a shell's variable, or of the name of a file that exists.

#include <string>
#include <vector>

#include "base/ranks.h"

namespace hone::kaldi {

// Whether any of the tables has such a RANK.
bool NamesShards(const std::vector<std::string>& tables);

// The tables that this rank is to read. Files with all the numbers from 1 are dealt in turn, so
// that none is left out if they are more than the ranks. A command in which RANK names no file runs
// once on each rank, and is refused if there is only one.
std::vector<std::string> OwnShards(const std::vector<std::string>& tables, const Ranks& ranks);

}  // namespace hone::kaldi
