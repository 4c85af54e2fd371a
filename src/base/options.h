#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/values.h"

namespace hone {

using OptionValues = std::map<std::string, std::string>;

template <class Enum>
using Choices = std::vector<std::pair<std::string, Enum>>;

// Named, typed settings that point into the structs that own them. A struct of options has a
// method `void Register(OptionSet&)`; the value that a member holds then is its default.
class OptionSet {
 public:
  struct Option {
    std::string name;
    std::string help;
    std::string section;
    std::string default_text;
    bool is_flag = false;
    bool given = false;
    std::function<void(std::string_view)> parse;
    std::function<std::string()> format;
  };

  // Any type of base/values.h. The last repeat wins.
  template <class T>
  void Add(std::string_view name, T* value, std::string_view help) {
    Insert(
        name, help, [value](std::string_view text) { ParseValue(text, *value); },
        [value] { return FormatValue(*value); });
    options_.back().is_flag = std::is_same_v<T, bool> || std::is_same_v<T, std::optional<bool>>;
  }

  // A number that must lie in [low, high].
  template <class T>
  void Add(std::string_view name, T* value, double low, double high, std::string_view help) {
    Insert(
        name, help,
        [=](std::string_view text) {
          ParseValue(text, *value);
          CheckRange(text, low, high);
        },
        [value] { return FormatValue(*value); });
  }

  // Every repeat adds a value.
  void AddRepeated(std::string_view name, std::vector<std::string>* values, std::string_view help);

  template <class Enum>
  void AddChoice(std::string_view name, Enum* value, const Choices<Enum>& choices,
                 std::string_view help) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& choice : choices) words.push_back(choice.first);
    Insert(
        name, std::string(help) + " [" + Join(words, "|") + "]",
        [=](std::string_view text) { *value = choices[FindChoice(words, text)].second; },
        [=] {
          for (const auto& [word, choice] : choices) {
            if (choice == *value) return word;
          }
          return std::string();
        });
  }

  // Options added from now on stand under this heading in the help.
  void Section(std::string_view title) { section_ = title; }

  void Set(std::string_view name, std::string_view text);
  // Sets an option unless the user has.
  void SetDefault(std::string_view name, std::string_view text);
  bool Given(std::string_view name) const;
  // Refuses each of `names` that was given, because it would not act: "--x has no effect `when`".
  void Refuse(const std::vector<std::string_view>& names, std::string_view when) const;

  // Names ignore case, and `_` equals `-`. Null if there is no such option.
  const Option* Find(std::string_view name) const;
  const std::vector<Option>& all() const { return options_; }
  OptionValues Values() const;

 private:
  void Insert(std::string_view name, std::string_view help,
              std::function<void(std::string_view)> parse, std::function<std::string()> format);
  size_t IndexOf(std::string_view name) const;
  static void Assign(Option& option, std::string_view text);
  static void CheckRange(std::string_view text, double low, double high);
  static size_t FindChoice(const std::vector<std::string>& words, std::string_view text);

  std::vector<Option> options_;
  std::string section_ = "Options";
};

}  // namespace hone
