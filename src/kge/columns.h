#pragma once

// Which columns of a table hold the subject, the relation and the object.

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kge/graph.h"
#include "kge/name_table.h"

namespace hone::kge {

struct Columns {
  std::array<size_t, 3> of_slot = {0, 1, 2};
  bool has_header = false;
  // Whether --columns or the header gave the order.
  bool is_stated = false;

  // `place` is that of `first_row`, for errors.
  static Columns Choose(std::span<const std::string_view> first_row, const GraphOptions& options,
                        const std::string& place);
};

// The slot that a column of this name usually holds.
std::optional<Slot> SlotOfHeading(std::string_view heading);

// If triples that were read as subject, relation, object seem to have their relation in another
// column, the value of --columns that would mend them.
std::optional<std::string> LikelierOrder(std::span<const Triple> triples, const Vocabulary& names);

}  // namespace hone::kge
