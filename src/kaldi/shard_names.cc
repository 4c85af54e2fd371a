#include "kaldi/shard_names.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.h"
#include "io/kaldi_names.h"

namespace hone::kaldi {
namespace {

constexpr std::string_view kWord = "RANK";
// How far beyond a missing shard to look for another.
constexpr int kLongestGap = 100;

bool Exists(const std::string& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent);
}

bool IsLetter(unsigned char byte) { return std::isalpha(byte) != 0; }

bool EndsInVariable(std::string_view text) {
  while (!text.empty() && (IsLetter(text.back()) || text.back() == '_')) text.remove_suffix(1);
  return text.ends_with('$') || text.ends_with("${");
}

class Pattern {
 public:
  explicit Pattern(const std::string& table) : table_(table) {
    const std::string source = ReadSpecifier::Parse(table).name.source;
    is_command_ = source.ends_with('|');
    source_begin_ = table.rfind(source);
    source_end_ = source_begin_ + source.size();
    for (size_t at = table.find(kWord); at < table.size(); at = table.find(kWord, at + 1)) {
      if (StandsForNumber(at)) places_.push_back(at);
    }
  }

  bool has_number() const { return !places_.empty(); }
  bool is_command() const { return is_command_; }
  std::string Table(int number) const { return Filled(0, table_.size(), number); }
  // Whether a path with that number in it exists.
  bool HasFile(int number) const {
    return std::ranges::any_of(
        places_, [&](size_t at) { return Exists(Filled(PathBegin(at), PathEnd(at), number)); });
  }

 private:
  // What ends a path within a command.
  std::string_view Delimiters() const { return is_command_ ? " \t\n'\"<>=:;&|()" : ""; }
  size_t PathBegin(size_t at) const {
    return std::max(source_begin_, table_.find_last_of(Delimiters(), at) + 1);
  }
  size_t PathEnd(size_t at) const {
    return std::min(source_end_, table_.find_first_of(Delimiters(), at));
  }

  bool StandsForNumber(size_t at) const {
    if ((at > 0 && IsLetter(table_[at - 1])) || IsLetter(table_[at + kWord.size()])) return false;
    if (is_command_ && EndsInVariable(std::string_view(table_).substr(0, at))) return false;
    const size_t name_end = std::min(PathEnd(at), table_.find('/', at));
    return !Exists(table_.substr(PathBegin(at), name_end - PathBegin(at)));
  }

  std::string Filled(size_t begin, size_t end, int number) const {
    std::string text;
    for (const size_t at : places_) {
      if (at < begin || at >= end) continue;
      text += table_.substr(begin, at - begin) + std::to_string(number);
      begin = at + kWord.size();
    }
    return text + table_.substr(begin, end - begin);
  }

  std::string table_;
  bool is_command_;
  size_t source_begin_;
  size_t source_end_;
  std::vector<size_t> places_;
};

// A rank looks only for its own, since the others may lie on other machines.
void AddShards(const std::string& table, const Ranks& ranks, std::vector<std::string>& own) {
  const Pattern pattern(table);
  if (pattern.HasFile(0)) Fail("{}: RANK counts from 1, so shard 0 would be left out", table);
  int number = ranks.rank() + 1;
  if (ranks.size() == 1 && pattern.is_command() && !pattern.HasFile(number)) {
    FailUsage(
        "{}: RANK names no file here, so one process cannot tell how many shards there are. "
        "Start a rank for each, or name them all",
        table);
  }
  do {
    own.push_back(pattern.Table(number));
    number += ranks.size();
  } while (pattern.HasFile(number));
  for (int gap = 1; gap <= kLongestGap; ++gap) {
    const int later = number + gap * ranks.size();
    if (pattern.HasFile(later)) Fail("{}: found shard {}, but not shard {}", table, later, number);
  }
}

}  // namespace

bool NamesShards(const std::vector<std::string>& tables) {
  return std::ranges::any_of(tables, [](const auto& table) { return Pattern(table).has_number(); });
}

std::vector<std::string> OwnShards(const std::vector<std::string>& tables, const Ranks& ranks) {
  std::vector<std::string> own;
  for (const std::string& table : tables) {
    if (Pattern(table).has_number()) {
      AddShards(table, ranks, own);
    } else if (ranks.size() == 1 || !NamesShards(tables)) {
      own.push_back(table);
    } else {
      FailUsage("expected RANK in the names of all tables or of none, found none in {}", table);
    }
  }
  return own;
}

}  // namespace hone::kaldi
