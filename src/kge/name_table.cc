#include "kge/name_table.h"

#include "base/error.h"
#include "kge/triple.h"

namespace hone::kge {
namespace {

// Leaves room for a model's reciprocal and wildcard rows.
constexpr int32_t kMostNames = INT32_MAX / 2 - 2;

}  // namespace

NameTable::NameTable(const std::vector<std::string>& names) : names_(names.begin(), names.end()) {
  ids_.reserve(names.size());
  for (int32_t id = 0; id < size(); ++id) ids_.emplace(names_[id], id);
}

int32_t NameTable::Add(std::string_view name) {
  if (const int32_t id = Find(name); id != kNoId) return id;
  if (size() == kMostNames) Fail("a graph may have at most {} names", kMostNames);
  const int32_t id = size();
  ids_.emplace(names_.emplace_back(name), id);
  return id;
}

int32_t NameTable::Find(std::string_view name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? kNoId : found->second;
}

std::vector<std::string> NameTable::TakeNames() {
  ids_ = {};
  std::vector<std::string> names(std::move_iterator(names_.begin()),
                                 std::move_iterator(names_.end()));
  names_.clear();
  return names;
}

}  // namespace hone::kge
