#pragma once

#include <string_view>

namespace hone::cpu {

bool UsingAvx512();
// Lets tests cover the narrower vectors too.
void AllowAvx512(bool allow);
std::string_view InstructionSetName();

// While it lives, this thread takes denormal floats as zero. Optimizer moments decay into that
// range, where some processors slow down a hundredfold.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  unsigned saved_;
};

}  // namespace hone::cpu
