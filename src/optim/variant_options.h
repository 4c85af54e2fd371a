#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/options.h"

namespace hone {

// Settles the options that depend on a choice, such as --epsilon on --optimizer. A default that a
// kind of model has set belongs to that model's default choice; any other choice uses its own.
class VariantOptions {
 public:
  VariantOptions(const OptionSet& options, std::string_view choice)
      : options_(options), choice_(*options.Find(choice)) {}

  // Afterwards `value` is set if the option acts, and empty if not. One that was given and does not
  // act is refused.
  template <class T>
  void Settle(std::string_view name, std::optional<T>& value, bool acts,
              std::type_identity_t<std::optional<T>> usual) const {
    if (!acts) {
      Refuse(name);
      value.reset();
    } else if (!value || !Holds(name)) {
      value = usual;
    }
  }

  void Refuse(std::string_view name) const {
    options_.Refuse({name}, "with --" + choice_.name + "=" + choice_.format());
  }

  // Whether the option's present value is meant for this choice.
  bool Holds(std::string_view name) const {
    return options_.Given(name) || choice_.format() == choice_.default_text;
  }

 private:
  const OptionSet& options_;
  const OptionSet::Option& choice_;
};

}  // namespace hone
