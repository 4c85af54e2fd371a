#include "kge/name_table.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

#include "base/error.h"
#include "base/text.h"

namespace hone::kge {
namespace {

// Leaves room for a model's reciprocal and wildcard rows.
constexpr int32_t kMostNames = INT32_MAX / 2 - 2;

constexpr char32_t kAccented = U'\u00e0';

char32_t Fold(char32_t letter) {
  if (std::u32string_view(U"\u00a0\u200b\u202f\u3000\ufeff").find(letter) != std::u32string::npos) {
    return ' ';
  }
  if (letter >= U'\uff01' && letter <= U'\uff5e') return letter - U'\uff01' + '!';  // Full width.
  return letter >= U'\u00c0' && letter <= U'\u024f' ? kAccented : letter;
}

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
