#pragma once

#include <string>
#include <utility>
#include <vector>

namespace hone {

// Keys and values that describe a model file of any kind. Holds one tensor in memory at a time.
std::vector<std::pair<std::string, std::string>> SummarizeModel(const std::string& name);

}  // namespace hone
