#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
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
  // The same for many names, whose cache misses then overlap.
  std::vector<int32_t> Add(std::span<const std::string_view> names);
  // kNoId for a name that was not added.
  int32_t Find(std::string_view name) const;
  int32_t size() const { return static_cast<int32_t>(names_.size()); }
  const std::string& operator[](int32_t id) const { return names_[id]; }
  // Leaves the table empty.
  std::vector<std::string> TakeNames();

 private:
  struct Entry {
    uint32_t hash = 0;
    int32_t id = kNoId;
  };

  int32_t Add(std::string_view name, uint32_t hash);
  // The place of the name's entry, or of the free one that it would get.
  size_t Place(std::string_view name, uint32_t hash) const;
  void Grow();

  std::vector<std::string> names_;
  // An open hash table, at most half full, whose size is a power of two.
  std::vector<Entry> entries_ = std::vector<Entry>(2);
};

// The names of a graph while it is read.
struct Vocabulary {
  NameTable entities;
  NameTable relations;

  NameTable& operator[](int slot) { return slot == kRelation ? relations : entities; }
  const NameTable& operator[](int slot) const { return slot == kRelation ? relations : entities; }
};

// Collects triples of names. It looks the names up some dozens at a time, which in a large
// vocabulary is several times faster.
class TripleCollector {
 public:
  explicit TripleCollector(Vocabulary& names) : names_(names) {}

  void Add(const std::array<std::string_view, 3>& triple);
  size_t size() const { return triples_.size() + ends_.size() / std::size(kSlots); }
  // Brings the vocabulary up to date.
  void Flush();
  std::vector<Triple> Take();

 private:
  Vocabulary& names_;
  // The names that wait, one after another, and where each ends.
  std::string waiting_;
  std::vector<size_t> ends_;
  std::vector<Triple> triples_;
};

// Equal for names that people take for the same, or that programs turn into each other. It ignores
// ASCII case and width, the kind of accent or space, a final full stop, and zeros around a number.
std::string LookalikeKey(std::string_view name);

}  // namespace hone::kge
