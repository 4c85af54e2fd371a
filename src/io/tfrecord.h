#pragma once

// TFRecord framing: each payload stands after its length, and both carry a masked CRC32C.

#include <string>
#include <string_view>

namespace hone {

class Input;

std::string FrameTfRecord(std::string_view payload);

// False at the end of the input. Fails on a record that is cut off or damaged.
bool ReadTfRecord(Input& input, std::string& payload);

}  // namespace hone
