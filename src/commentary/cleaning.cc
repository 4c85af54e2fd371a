#include "commentary/cleaning.h"

#include <algorithm>
#include <span>

#include "base/options.h"
#include "chess/pgn.h"
#include "commentary/plain_text.h"
#include "io/input.h"

namespace hone::commentary {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kNoWordList = "none";
constexpr std::string_view kBetweenWords = " .,;:!?'\"()[]{}-/";
constexpr std::string_view kLinks[] = {"http://", "https://", "www."};
constexpr std::string_view kRatingRequests[] = {
    " please rate",        " rate this annotation", " rate the annotation",
    " rate my annotation", " rate this game",       " rate and comment",
    " comment and rate",   " leave a rating",       " forget to rate"};
constexpr std::pair<std::string_view, std::string_view> kEnclosures[] = {
    {"(", ")"}, {"[", "]"}, {"{", "}"}, {"\"", "\""}, {"'", "'"}, {"“", "”"}};

std::unordered_set<std::string> ReadWordList(const std::string& name) {
  std::unordered_set<std::string> words;
  try {
    Input input(name);
    const std::string bytes = input.ReadAll();
    if (bytes.find('\0') != kNowhere) {
      Fail("{}: expected words in UTF-8, found {}", input.name(), Excerpt(bytes));
    }
    const std::string text = ToPlainLine(bytes);
    for (const std::string_view word : Split(text)) {
      // Names are no prose, and most single letters stand for files and pieces.
      if (word.size() > 1 && word == Lowercase(word)) words.emplace(word);
    }
    if (words.empty()) {
      Fail("{}: expected words in lower case, one a line, in UTF-8", input.name());
    }
  } catch (const Error& error) {
    Fail("--word-list: {}. Install Debian's wamerican, name another list, or give --word-list={}",
         error.what(), kNoWordList);
  }
  words.insert({"a", "i"});
  return words;
}

// Such as [%eval 0.3] and [%clk 0:05:00].
std::string WithoutCommands(std::string_view comment) {
  std::string rest;
  for (size_t start = 0; (start = comment.find("[%")) != kNowhere;) {
    rest.append(comment.substr(0, start)).append(" ");
    comment.remove_prefix(std::min(comment.find(']', start), comment.size() - 1) + 1);
  }
  return rest.append(comment);
}

bool HoldsAny(std::string_view text, std::span<const std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](auto phrase) { return text.find(phrase) != kNowhere; });
}

std::string_view WithoutEnclosure(std::string_view text) {
  for (const auto& [open, close] : kEnclosures) {
    if (text.starts_with(open) && text.ends_with(close) &&
        text.find(close, open.size()) == text.size() - close.size()) {
      return Trim(text.substr(open.size(), text.size() - open.size() - close.size()));
    }
  }
  return text;
}

std::string_view WithoutLeadingNonWord(std::string_view text) {
  const std::string_view first = text.substr(0, text.find(' '));
  return HasLetter(first) ? text : Trim(text.substr(first.size()));
}

std::string_view Stripped(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    const std::string_view inner = WithoutEnclosure(text);
    text = inner.size() < before ? inner : WithoutLeadingNonWord(text);
  }
  return text;
}

}  // namespace

void CleaningOptions::Register(OptionSet& options) {
  options.Add("word-list", &word_list,
              "The words of the language, one a line, of which a comment needs enough; `none` "
              "takes any language");
  options.Add("drop-from-bytes", &drop_from_bytes, 2, 4096, "Drop comments this long or longer");
}

Cleaner::Cleaner(const CleaningOptions& options) : drop_from_bytes_(options.drop_from_bytes) {
  if (options.word_list != kNoWordList) words_ = ReadWordList(options.word_list);
}

Verdict Cleaner::Clean(std::string& comment) const {
  const std::string prose = ToPlainLine(WithoutCommands(comment));
  if (prose.empty() || chess::FindEvaluation(prose, chess::kWhite)) return Verdict::kMachine;
  if (prose.size() >= drop_from_bytes_) return Verdict::kTooLong;
  comment = Stripped(prose);
  const std::string lower = " " + Lowercase(comment);
  if (HoldsAny(lower, kLinks)) return Verdict::kLink;
  if (HoldsAny(lower, kRatingRequests)) return Verdict::kRatingRequest;
  return HasEnoughWords(Trim(lower)) ? Verdict::kKept : Verdict::kFewWords;
}

bool Cleaner::HasEnoughWords(std::string_view comment) const {
  if (words_.empty()) return !comment.empty();
  const std::vector<std::string_view> words = Split(comment, kBetweenWords);
  const size_t known = std::ranges::count_if(
      words, [&](std::string_view word) { return words_.contains(std::string(word)); });
  return known >= 2 && 3 * known >= words.size() && 21 * known >= comment.size();
}

}  // namespace hone::commentary
