// What binpack-merge and binpack-shuffle have in common, for `TOOL IN OUT`.
#pragma once

#include <string>

namespace hone::testing {

void CheckPipesAndGzip(const std::string& tool);
void CheckDestroysNothing(const std::string& tool);
void CheckBadInputs(const std::string& tool);
void CheckRefusesOtherName(const std::string& tool);
void CheckFullDisk(const std::string& tool);
void CheckLeavesNothingWhenKilled(const std::string& tool);

}  // namespace hone::testing
