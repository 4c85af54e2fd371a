#pragma once

#include <string>
#include <string_view>

#include "nnet/model.h"

namespace hone::policy {

inline constexpr std::string_view kKindName = "policy";

struct Architecture {
  int blocks = 8;
  int channels = 128;
  // Of the hidden layer of each value head.
  int value_width = 128;

  void Register(OptionSet& options);
  static Architecture FromHeader(const ModelHeader& header, const std::string& file_name);
  ModelHeader ToHeader() const;
  Layout layout() const;
};

// Freshly initialised.
Model NewModel(const Architecture& architecture, uint64_t seed);

}  // namespace hone::policy
