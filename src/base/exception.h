#pragma once

// The exceptions themselves. Throw them through base/error.h, except in CUDA files, which cannot
// include {fmt}.

#include <source_location>
#include <stdexcept>
#include <string>

namespace hone {

// Ends a tool with status 255.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::source_location where = {})
      : std::runtime_error(message), where_(where) {}
  const std::source_location& where() const { return where_; }

 private:
  std::source_location where_;
};

// Ends a tool with status 1.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Ends a tool with status 128 + signal.
class Stopped : public Error {
 public:
  Stopped(int signal, std::source_location where)
      : Error("stopped by signal " + std::to_string(signal), where), signal_(signal) {}
  int signal() const { return signal_; }

 private:
  int signal_;
};

}  // namespace hone
