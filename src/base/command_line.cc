#include "base/command_line.h"

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <fstream>
#include <sstream>

#include "base/line_fault.h"
#include "base/log.h"

namespace hone {
namespace {

namespace po = boost::program_options;

// Kaldi's style: --name=value with a value that may be empty, and no option after an argument.
std::vector<po::option> TakeKaldiOption(std::vector<std::string>& words) {
  std::vector<po::option> taken;
  if (words.front().starts_with("--") && words.front() != "--") {
    const std::string& word = words.front();
    const size_t equals = word.find('=');
    po::option& option = taken.emplace_back();
    option.string_key = Trim(std::string_view(word).substr(2, equals - 2));
    if (equals != std::string::npos) option.value.push_back(word.substr(equals + 1));
    if (option.string_key.empty()) FailUsage("expected --name=value, found {}", Excerpt(word));
    words.erase(words.begin());
    return taken;
  }
  const bool after_double_dash = words.front() == "--";
  for (size_t i = after_double_dash ? 1 : 0; i < words.size(); ++i) {
    if (!after_double_dash && words[i].starts_with("--")) {
      FailUsage("options are written --name=value and come before the arguments, but {} follows {}",
                Excerpt(words[i]), Excerpt(words.front()));
    }
    taken.emplace_back().value.push_back(words[i]);
  }
  words.clear();
  return taken;
}

std::vector<po::option> Tokenize(const std::vector<std::string>& words) {
  // Names are looked up afterwards, in the OptionSet, which ignores their case.
  const po::options_description none;
  return po::command_line_parser(words)
      .options(none)
      .allow_unregistered()
      .style(po::command_line_style::allow_long | po::command_line_style::long_allow_adjacent)
      .extra_style_parser(TakeKaldiOption)
      .run()
      .options;
}

std::optional<std::string> ValueOf(const po::option& token) {
  return token.value.empty() ? std::nullopt : std::optional(token.value.front());
}

bool IsConfig(const po::option& token) { return Lowercase(token.string_key) == "config"; }

// Whether a value is in quotes, or has swallowed the option after it.
bool IsWrittenForAShell(std::string_view value, OptionSet& options) {
  const auto is_option = [&](std::string_view word) {
    return word.starts_with("--") && options.Find(word.substr(2, word.find('=') - 2)) != nullptr;
  };
  const bool is_quoted = value.find_first_of("'\"") == 0 && value.back() == value.front();
  return is_quoted || std::ranges::any_of(Split(value), is_option);
}

// A run's length has two forms, and the command line's replaces a config file's whichever they are.
bool IsSetAside(const auto& setting, const auto& settings, const OptionSet& options) {
  const auto name_of = [&](const auto& some) {
    const OptionSet::Option* option = options.Find(some.name);
    return option == nullptr ? std::string_view() : std::string_view(option->name);
  };
  const auto is_typed = [&](std::string_view name) {
    return std::ranges::any_of(
        settings, [&](const auto& other) { return other.place.empty() && name_of(other) == name; });
  };
  const auto counts_epochs = [&](const auto& other) { return name_of(other).ends_with("-epochs"); };
  if (setting.place.empty()) return false;
  const std::string_view name = name_of(setting);
  if (name == "steps") return is_typed("epochs");
  if (name == "epochs") return is_typed("steps");
  return name == "epoch-size" && is_typed("steps") && std::ranges::none_of(settings, counts_epochs);
}

}  // namespace

CommandLine::CommandLine(const std::vector<std::string>& words) {
  const std::vector<po::option> tokens = Tokenize(words);
  for (const po::option& token : tokens) {
    if (!IsConfig(token)) continue;
    if (token.value.empty()) FailUsage("--config needs a value, written --config=FILE");
    ReadConfigFile(token.value.front());
  }
  for (const po::option& token : tokens) {
    if (token.string_key.empty() || IsConfig(token)) continue;
    settings_.push_back({token.string_key, ValueOf(token), ""});
  }
}

void CommandLine::ApplyTo(OptionSet& options) const {
  for (const Setting& setting : settings_) {
    if (IsSetAside(setting, settings_, options)) continue;
    Apply(setting, options);
    if (!setting.place.empty() && setting.value && IsWrittenForAShell(*setting.value, options)) {
      Warn("{}the value of --{} is all of {}; a config file has one option a line, and no quoting",
           setting.place, setting.name, Excerpt(*setting.value));
    }
  }
}

void CommandLine::ApplyKnownTo(OptionSet& options) const {
  for (const Setting& setting : settings_) {
    if (options.Find(setting.name) == nullptr || IsSetAside(setting, settings_, options)) continue;
    Apply(setting, options);
  }
}

void CommandLine::Apply(const Setting& setting, OptionSet& options) {
  const OptionSet::Option* option = options.Find(setting.name);
  if (!setting.value && option != nullptr && !option->is_flag) {
    FailUsage("{0}--{1} needs a value, written --{1}=VALUE", setting.place, option->name);
  }
  try {
    options.Set(setting.name, setting.value.value_or("true"));
  } catch (const UsageError& error) {
    FailUsage("{}{}", setting.place, error.what());
  }
}

void CommandLine::ReadConfigFile(const std::string& path) {
  std::ifstream file(path);
  if (!file) FailSystem("cannot open the config file {}", path);
  std::string line;
  bool has_options = false;
  for (int number = 1; std::getline(file, line); ++number) {
    const std::string_view text = WithoutByteOrderMark(line);
    const std::string_view word = Trim(text.substr(0, text.find('#')));
    const std::string place = fmt::format("{}, line {}: ", path, number);
    try {
      if (const auto fault = FaultOfLine(text)) FailUsage("{}", *fault);
      if (word.empty()) continue;
      if (!word.starts_with("--") || word == "--") {
        FailUsage("expected --name=value in UTF-8, found {}", Excerpt(word));
      }
      const po::option token = Tokenize({std::string(word)}).front();
      settings_.push_back({token.string_key, ValueOf(token), place});
      has_options = true;
    } catch (const UsageError& error) {
      FailUsage("{}{}", place, error.what());
    }
  }
  if (file.bad()) FailSystem("cannot read the config file {}", path);
  if (!has_options) Warn("the config file {} holds no options", path);
}

std::vector<std::string> ArgumentsOf(const std::vector<std::string>& words) {
  std::vector<std::string> arguments;
  for (const po::option& token : Tokenize(words)) {
    if (token.string_key.empty()) arguments.push_back(token.value.front());
  }
  return arguments;
}

std::string DescribeOptions(const OptionSet& options) {
  constexpr unsigned kLineLength = 100;
  constexpr unsigned kHelpLength = 60;
  // Boost takes a comma in a name to begin its short form.
  constexpr char kHiddenComma = '\1';
  std::ostringstream text;
  const auto& all = options.all();
  for (auto option = all.begin(); option != all.end();) {
    const std::string& title = option->section;
    po::options_description section(title, kLineLength, kHelpLength);
    for (; option != all.end() && option->section == title; ++option) {
      std::string label = option->name + "=" + option->default_text;
      std::ranges::replace(label, ',', kHiddenComma);
      section.add_options()(label.c_str(), option->help.c_str());
    }
    text << '\n' << section;
  }
  std::string help = text.str();
  std::ranges::replace(help, kHiddenComma, ',');
  return help;
}

}  // namespace hone
