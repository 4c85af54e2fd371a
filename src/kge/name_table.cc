#include "kge/name_table.h"

#include <algorithm>
#include <bit>
#include <boost/locale/encoding_utf.hpp>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace hone::kge {
namespace {

// Leaves room for a model's reciprocal and wildcard rows.
constexpr int32_t kMostNames = INT32_MAX / 2 - 2;

constexpr size_t kMostWaitingTriples = 64;

uint32_t HashOf(std::string_view name) { return HashBytes(name.data(), name.size()); }

constexpr char32_t kAccented = U'\u00e0';

char32_t Fold(char32_t letter) {
  if (std::u32string_view(U"\u00a0\u200b\u202f\u3000\ufeff").find(letter) != std::u32string::npos) {
    return ' ';
  }
  if (letter >= U'\uff01' && letter <= U'\uff5e') return letter - U'\uff01' + '!';  // Full width.
  return letter >= U'\u00c0' && letter <= U'\u024f' ? kAccented : letter;
}

}  // namespace

NameTable::NameTable(const std::vector<std::string>& names)
    : names_(names), entries_(2 * std::bit_ceil(names.size())) {
  for (int32_t id = 0; id < size(); ++id) {
    const uint32_t hash = HashOf(names_[id]);
    if (Entry& entry = entries_[Place(names_[id], hash)]; entry.id == kNoId) entry = {hash, id};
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

int32_t NameTable::Add(std::string_view name, uint32_t hash) {
  Entry& entry = entries_[Place(name, hash)];
  if (entry.id != kNoId) return entry.id;
  if (size() == kMostNames) Fail("a graph may have at most {} names", kMostNames);
  entry = {hash, size()};
  names_.emplace_back(name);
  if (2 * names_.size() > entries_.size()) Grow();
  return size() - 1;
}

int32_t NameTable::Add(std::string_view name) { return Add(name, HashOf(name)); }

std::vector<int32_t> NameTable::Add(std::span<const std::string_view> names) {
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
    if (ids[i] == kNoId || names_[ids[i]] != names[i]) ids[i] = Add(names[i], hashes[i]);
  }
  return ids;
}

int32_t NameTable::Find(std::string_view name) const {
  return entries_[Place(name, HashOf(name))].id;
}

std::vector<std::string> NameTable::TakeNames() {
  entries_ = std::vector<Entry>(2);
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
  const std::vector<int32_t> entity_ids = names_.entities.Add(entities);
  const std::vector<int32_t> relation_ids = names_.relations.Add(relations);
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

std::string LookalikeKey(std::string_view name) {
  std::u32string letters;
  for (const char32_t letter :
       boost::locale::conv::utf_to_utf<char32_t>(name.begin(), name.end())) {
    if (letter >= U'\u0300' && letter <= U'\u036f' && !letters.empty()) {
      letters.back() = kAccented;  // An accent that follows its letter.
    } else {
      letters += Fold(letter);
    }
  }
  std::string key = Lowercase(Trim(boost::locale::conv::utf_to_utf<char>(letters)));
  std::ranges::replace(key, '_', ' ');
  if (key.ends_with('.')) key.pop_back();
  const std::string_view digits(key.data(), key.size() - (key.ends_with(".0") ? 2 : 0));
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos)
    return key;
  return std::string(digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1)));
}

}  // namespace hone::kge
