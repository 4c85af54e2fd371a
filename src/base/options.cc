#include "base/options.h"

#include <algorithm>

namespace hone {
namespace {

std::string Canonical(std::string_view name) {
  std::string canonical = Lowercase(name);
  std::ranges::replace(canonical, '_', '-');
  return canonical;
}

}  // namespace

void OptionSet::AddRepeated(std::string_view name, std::vector<std::string>* values,
                            std::string_view help) {
  Insert(
      name, std::string(help) + " (may be repeated)",
      [values](std::string_view text) {
        if (!text.empty()) values->emplace_back(text);
      },
      [values] { return Join(*values, " "); });
}

void OptionSet::Insert(std::string_view name, std::string_view help,
                       std::function<void(std::string_view)> parse,
                       std::function<std::string()> format) {
  if (Find(name) != nullptr) Fail("option --{} is registered twice", name);
  Option& option = options_.emplace_back();
  option.name = name;
  option.help = help;
  option.section = section_;
  option.default_text = format();
  option.parse = std::move(parse);
  option.format = std::move(format);
}

const OptionSet::Option* OptionSet::Find(std::string_view name) const {
  const auto found = std::ranges::find(options_, Canonical(name), &Option::name);
  return found == options_.end() ? nullptr : &*found;
}

size_t OptionSet::IndexOf(std::string_view name) const {
  const Option* option = Find(name);
  if (option == nullptr) FailUsage("unknown option {}", Excerpt("--" + std::string(name)));
  return option - options_.data();
}

void OptionSet::Assign(Option& option, std::string_view text) {
  try {
    option.parse(Trim(text));
  } catch (const UsageError& error) {
    FailUsage("--{}: {}", option.name, error.what());
  }
}

void OptionSet::Set(std::string_view name, std::string_view text) {
  Option& option = options_[IndexOf(name)];
  Assign(option, text);
  option.given = true;
}

void OptionSet::SetDefault(std::string_view name, std::string_view text) {
  Option& option = options_[IndexOf(name)];
  if (option.given) return;
  Assign(option, text);
  option.default_text = option.format();
}

bool OptionSet::Given(std::string_view name) const { return options_[IndexOf(name)].given; }

void OptionSet::Refuse(const std::vector<std::string_view>& names, std::string_view when) const {
  for (const std::string_view name : names) {
    if (Given(name)) FailUsage("--{} has no effect {}", name, when);
  }
}

OptionValues OptionSet::Values() const {
  OptionValues values;
  for (const Option& option : options_) values[option.name] = option.format();
  return values;
}

void OptionSet::CheckRange(std::string_view text, double low, double high) {
  double value = 0;
  ParseValue(text, value);
  if (value < low || value > high) {
    FailUsage("expected a value from {:g} to {:g}, found {}", low, high, text);
  }
}

size_t OptionSet::FindChoice(const std::vector<std::string>& words, std::string_view text) {
  const auto found = std::ranges::find(words, Canonical(text));
  if (found == words.end()) {
    FailUsage("expected one of {}, found {}", Join(words, ", "), Excerpt(text));
  }
  return found - words.begin();
}

}  // namespace hone
