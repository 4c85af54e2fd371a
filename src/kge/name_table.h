#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kge/triple.h"

namespace hone::kge {

// Whether names with the same UsualSpelling are one name, spelled as it first appears. They are not
// where a format defines names by their bytes or their ids.
enum class Spellings { kApart, kJoined };

// Gives names their ids, in order of first appearance.
class NameTable {
 public:
  NameTable() = default;
  explicit NameTable(const std::vector<std::string>& names);
  NameTable(const NameTable&) = delete;
  NameTable& operator=(const NameTable&) = delete;

  int32_t Add(std::string_view name, Spellings spellings = Spellings::kApart);
  // The same for many names, whose cache misses then overlap.
  std::vector<int32_t> Add(std::span<const std::string_view> names, Spellings spellings);
  // The name in this spelling, or else in another; kNoId if it was not added.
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

  int32_t Add(std::string_view name, uint32_t hash, Spellings spellings);
  int32_t FindUsual(const std::string& usual) const;
  void NoteSpelling(std::string_view usual, int32_t id);
  // The place of the name's entry, or of the free one that it would get.
  size_t Place(std::string_view name, uint32_t hash) const;
  void Grow();

  std::vector<std::string> names_;
  // An open hash table, at most half full, whose size is a power of two.
  std::vector<Entry> entries_ = std::vector<Entry>(2);
  // By UsualSpelling, the names that differ from it.
  std::unordered_map<std::string, int32_t> spelled_otherwise_;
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
  explicit TripleCollector(Vocabulary& names, Spellings spellings = Spellings::kApart)
      : names_(names), spellings_(spellings) {}

  void Add(const std::array<std::string_view, 3>& triple);
  size_t size() const { return triples_.size() + ends_.size() / std::size(kSlots); }
  // Brings the vocabulary up to date.
  void Flush();
  std::vector<Triple> Take();

 private:
  Vocabulary& names_;
  Spellings spellings_;
  // The names that wait, one after another, and where each ends.
  std::string waiting_;
  std::vector<size_t> ends_;
  std::vector<Triple> triples_;
};

}  // namespace hone::kge
