#pragma once

// RDF N-Triples. An IRI is named without its angle brackets, a blank node as _:label, and a literal
// is an entity named "text", "text"@language or "text"^^<type>.

#include <vector>

#include "kge/line_reader.h"
#include "kge/name_table.h"

namespace hone::kge {

// Whether the text goes on with a statement, perhaps after comments.
bool StartsLikeNTriples(std::string_view text);

std::vector<Triple> ReadNTriples(LineReader& lines, Vocabulary& names);

}  // namespace hone::kge
