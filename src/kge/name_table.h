#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kge/triple.h"

namespace hone::kge {

// Gives names their ids, in order of first appearance.
class NameTable {
 public:
  NameTable() = default;
  explicit NameTable(const std::vector<std::string>& names);
  NameTable(const NameTable&) = delete;
  NameTable& operator=(const NameTable&) = delete;

  int32_t Add(std::string_view name);
  // kNoId for a name that was not added.
  int32_t Find(std::string_view name) const;
  int32_t size() const { return static_cast<int32_t>(names_.size()); }
  const std::string& operator[](int32_t id) const { return names_[id]; }
  // Leaves the table empty.
  std::vector<std::string> TakeNames();

 private:
  // A deque never moves its strings, so the keys can point into them.
  std::deque<std::string> names_;
  std::unordered_map<std::string_view, int32_t> ids_;
};

// The names of a graph while it is read.
struct Vocabulary {
  NameTable entities;
  NameTable relations;

  NameTable& operator[](int slot) { return slot == kRelation ? relations : entities; }
  const NameTable& operator[](int slot) const { return slot == kRelation ? relations : entities; }
};

// Equal for names that people take for the same, or that programs turn into each other. It ignores
// ASCII case and width, the kind of accent or space, a final full stop, and zeros around a number.
std::string LookalikeKey(std::string_view name);

}  // namespace hone::kge
