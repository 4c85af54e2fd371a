#include "kge/name_table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "kge/spelling.h"

namespace hone::kge {
namespace {

// Leaves room for a model's reciprocal and wildcard rows.
constexpr int32_t kMostNames = INT32_MAX / 2 - 2;

constexpr size_t kMostWaitingTriples = 64;

uint32_t HashOf(std::string_view name) { return HashBytes(name.data(), name.size()); }

}  // namespace

NameTable::NameTable(const std::vector<std::string>& names)
    : names_(names), entries_(2 * std::bit_ceil(names.size())) {
  for (int32_t id = 0; id < size(); ++id) {
    const uint32_t hash = HashOf(names_[id]);
    if (Entry& entry = entries_[Place(names_[id], hash)]; entry.id == kNoId) entry = {hash, id};
    if (!IsAscii(names_[id])) NoteSpelling(UsualSpelling(names_[id]), id);
  }
}

size_t NameTable::Place(std::string_view name, uint32_t hash) const {
  const size_t mask = entries_.size() - 1;
  for (size_t place = hash & mask;; place = (place + 1) & mask) {
    const Entry& entry = entries_[place];
    if (entry.id == kNoId || (entry.hash == hash && names_[entry.id] == name)) return place;
  }
}

void NameTable::Grow() {
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(2 * entries_.size()));
  for (const Entry& entry : old) {
    if (entry.id != kNoId) entries_[Place(names_[entry.id], entry.hash)] = entry;
  }
}

void NameTable::NoteSpelling(std::string_view usual, int32_t id) {
  if (usual != names_[id]) spelled_otherwise_.emplace(usual, id);
}

int32_t NameTable::FindUsual(const std::string& usual) const {
  if (const int32_t id = entries_[Place(usual, HashOf(usual))].id; id != kNoId) return id;
  const auto found = spelled_otherwise_.find(usual);
  return found == spelled_otherwise_.end() ? kNoId : found->second;
}

int32_t NameTable::Add(std::string_view name, uint32_t hash, Spellings spellings) {
  Entry& entry = entries_[Place(name, hash)];
  if (entry.id != kNoId) return entry.id;
  const bool may_be_known =
      spellings == Spellings::kJoined && !(spelled_otherwise_.empty() && IsAscii(name));
  const std::string usual = may_be_known ? UsualSpelling(name) : "";
  if (const int32_t id = may_be_known ? FindUsual(usual) : kNoId; id != kNoId) return id;
  if (size() == kMostNames) Fail("a graph may have at most {} names", kMostNames);
  entry = {hash, size()};
  names_.emplace_back(name);
  if (may_be_known) NoteSpelling(usual, size() - 1);
  if (2 * names_.size() > entries_.size()) Grow();
  return size() - 1;
}

int32_t NameTable::Add(std::string_view name, Spellings spellings) {
  return Add(name, HashOf(name), spellings);
}

std::vector<int32_t> NameTable::Add(std::span<const std::string_view> names, Spellings spellings) {
  std::vector<uint32_t> hashes(names.size());
  std::ranges::transform(names, hashes.begin(), HashOf);
  const size_t mask = entries_.size() - 1;
  // A look-up reads an entry, a string and its letters, each of which says where the next lies.
  for (const uint32_t hash : hashes) __builtin_prefetch(&entries_[hash & mask]);
  std::vector<int32_t> ids(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    size_t place = hashes[i] & mask;
    while (entries_[place].id != kNoId && entries_[place].hash != hashes[i]) {
      place = (place + 1) & mask;
    }
    ids[i] = entries_[place].id;
    if (ids[i] != kNoId) __builtin_prefetch(&names_[ids[i]]);
  }
  for (const int32_t id : ids) {
    if (id != kNoId) __builtin_prefetch(names_[id].data());
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (ids[i] == kNoId || names_[ids[i]] != names[i]) ids[i] = Add(names[i], hashes[i], spellings);
  }
  return ids;
}

int32_t NameTable::Find(std::string_view name) const {
  const int32_t id = entries_[Place(name, HashOf(name))].id;
  return id != kNoId ? id : FindUsual(UsualSpelling(name));
}

std::vector<std::string> NameTable::TakeNames() {
  entries_ = std::vector<Entry>(2);
  spelled_otherwise_.clear();
  return std::exchange(names_, {});
}

void TripleCollector::Add(const std::array<std::string_view, 3>& triple) {
  if (ends_.size() == kMostWaitingTriples * std::size(kSlots)) Flush();
  for (const std::string_view name : triple) ends_.push_back(waiting_.append(name).size());
}

void TripleCollector::Flush() {
  std::vector<std::string_view> entities;
  std::vector<std::string_view> relations;
  entities.reserve(ends_.size());
  relations.reserve(ends_.size());
  for (size_t i = 0, begin = 0; i < ends_.size(); begin = ends_[i++]) {
    (i % std::size(kSlots) == kRelation ? relations : entities)
        .emplace_back(waiting_.data() + begin, ends_[i] - begin);
  }
  const std::vector<int32_t> entity_ids = names_.entities.Add(entities, spellings_);
  const std::vector<int32_t> relation_ids = names_.relations.Add(relations, spellings_);
  for (size_t i = 0; i < relation_ids.size(); ++i) {
    triples_.push_back({entity_ids[2 * i], relation_ids[i], entity_ids[2 * i + 1]});
  }
  waiting_.clear();
  ends_.clear();
}

std::vector<Triple> TripleCollector::Take() {
  Flush();
  return std::exchange(triples_, {});
}

}  // namespace hone::kge
