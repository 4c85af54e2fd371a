#include "chess/uci_protocol.h"

#include <algorithm>
#include <cctype>
#include <span>

#include "base/parse_number.h"
#include "base/text.h"

namespace hone::chess {
namespace {

constexpr int kDefaultDepth = 8;

using Words = std::span<const std::string_view>;

// The words after the first `keyword`; none if it is absent.
Words After(Words words, std::string_view keyword) {
  const auto found = std::ranges::find(words, keyword);
  return found == words.end() ? Words() : Words(found + 1, words.end());
}

Words Before(Words words, std::string_view keyword) {
  return {words.begin(), std::ranges::find(words, keyword)};
}

std::string_view First(Words words) { return words.empty() ? std::string_view() : words.front(); }

std::string JoinWords(Words words) { return Join({words.begin(), words.end()}, " "); }

}  // namespace

int64_t UciScore::Centipawns() const {
  if (kind == kCentipawns) return value;
  return value > 0 ? INT64_MAX : -INT64_MAX;
}

void ScoreTracker::Read(std::string_view line) {
  const std::vector<std::string_view> all = Split(line);
  const Words words = Before(all, "string");
  const Words fields = After(words, "score");
  const int variation = ParseNumber<int>(First(After(words, "multipv"))).value_or(1);
  if (First(words) != "info" || fields.size() < 2 || variation > 1) return;
  const std::optional<int> value = ParseNumber<int>(fields[1]);
  if (!value || (fields[0] != "cp" && fields[0] != "mate")) return;
  const bool is_bound = std::ranges::any_of(
      words, [](std::string_view word) { return word == "lowerbound" || word == "upperbound"; });
  (is_bound ? bound_ : exact_) =
      UciScore{fields[0] == "cp" ? UciScore::kCentipawns : UciScore::kMate, *value};
}

void SearchLimits::Register(OptionSet& options) {
  options.Add("depth", &depth, 1, 245,
              fmt::format("Depth of each search; {} if no limit is given", kDefaultDepth));
  options.Add("nodes", &nodes, 1, 1e15, "Nodes of each search");
  options.Add("move-time", &milliseconds, 1, 1e9,
              "Milliseconds of each search; games then differ from run to run");
}

std::string SearchLimits::GoCommand() const {
  std::string command = "go";
  if (depth || (!nodes && !milliseconds)) {
    command += fmt::format(" depth {}", depth.value_or(kDefaultDepth));
  }
  if (nodes) command += fmt::format(" nodes {}", *nodes);
  if (milliseconds) command += fmt::format(" movetime {}", *milliseconds);
  return command;
}

void UciOptionTable::Declare(std::string_view line) {
  const std::vector<std::string_view> words = Split(line);
  const Words details = After(words, "type");
  Declared option = {.name = JoinWords(Before(After(words, "name"), "type")),
                     .type = std::string(First(details)),
                     .least = ParseNumber<int64_t>(First(After(details, "min"))),
                     .most = ParseNumber<int64_t>(First(After(details, "max"))),
                     .choices = {}};
  for (Words rest = After(details, "var"); !rest.empty(); rest = After(rest, "var")) {
    option.choices.push_back(JoinWords(Before(rest, "var")));
  }
  options_[Lowercase(option.name)] = option;
}

bool UciOptionTable::Accepts(std::string_view setting) const {
  try {
    SetCommand(setting);
    return true;
  } catch (const UsageError&) {
    return false;
  }
}

std::string UciOptionTable::CheckedValue(const Declared& option, std::string_view text) {
  if (option.type == "check") {
    bool value = false;
    ParseValue(text, value);
    if (value && option.name == "UCI_Chess960") FailUsage("only standard chess can be played");
    return FormatValue(value);
  }
  if (option.type == "spin") {
    int64_t value = 0;
    ParseValue(text, value);
    const int64_t least = option.least.value_or(INT64_MIN);
    const int64_t most = option.most.value_or(INT64_MAX);
    if (value < least || value > most) FailUsage("expected a value from {} to {}", least, most);
    return FormatValue(value);
  }
  if (option.type == "combo") {
    const auto choice = std::ranges::find(option.choices, Lowercase(text), Lowercase);
    if (choice == option.choices.end()) FailUsage("expected one of {}", Join(option.choices, ", "));
    return *choice;
  }
  return std::string(text);
}

std::string UciOptionTable::SetCommand(std::string_view setting) const {
  try {
    if (std::ranges::any_of(setting, [](unsigned char letter) { return std::iscntrl(letter); })) {
      FailUsage("expected one line of text, found a control character");
    }
    const size_t equals = setting.find('=');
    const auto found = options_.find(Lowercase(Trim(setting.substr(0, equals))));
    if (found == options_.end()) {
      std::vector<std::string> names;
      names.reserve(options_.size());
      for (const auto& [key, option] : options_) names.push_back(option.name);
      FailUsage("the engine has no such option; it has: {}", Join(names, ", "));
    }
    const Declared& option = found->second;
    const bool is_button = option.type == "button";
    if (is_button != (equals == std::string_view::npos)) {
      FailUsage("expected {}", is_button ? "no value for a button" : "NAME=VALUE");
    }
    std::string command = "setoption name " + option.name;
    if (is_button) return command;
    return command + " value " + CheckedValue(option, Trim(setting.substr(equals + 1)));
  } catch (const UsageError& error) {
    FailUsage("UCI option {}: {}", Excerpt(setting), error.what());
  }
}

}  // namespace hone::chess
