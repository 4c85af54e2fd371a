#pragma once

#include <vector>

#include "kge/graph.h"
#include "kge/line_reader.h"
#include "kge/name_table.h"

namespace hone::kge {

// Reads a table of names, and adds to `names` those that are new. Fails on a row that could be
// read in two ways, on a first row that may be a header, and on columns that look swapped.
std::vector<Triple> ReadTripleTable(LineReader& lines, const GraphOptions& options,
                                    Vocabulary& names);

}  // namespace hone::kge
