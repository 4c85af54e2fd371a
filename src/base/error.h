#pragma once

#include <cerrno>
#include <cstring>

#include "base/exception.h"
#include "base/format.h"

namespace hone {

// A message names the file, the place, what was expected and what was found.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(Message<Args...> message, const Args&... args) {
  throw Error(message.Format(args...), message.where);
}

// Appends the text of errno.
template <class... Args>
[[noreturn, gnu::cold]] void FailSystem(Message<Args...> message, const Args&... args) {
  const int code = errno;
  throw Error(message.Format(args...) + ": " + std::strerror(code), message.where);
}

// For a command line that cannot be right, whatever the files hold.
template <class... Args>
[[noreturn, gnu::cold]] void FailUsage(Message<Args...> message, const Args&... args) {
  throw UsageError(message.Format(args...), message.where);
}

}  // namespace hone
