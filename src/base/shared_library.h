#pragma once

// Libraries that are opened at their first call. Linking them would cost every run of a tool the
// time to load them, and keep it from starting where they are not installed.

#include <string>
#include <type_traits>

#include "base/exception.h"

namespace hone {

class MissingLibrary : public Error {
 public:
  using Error::Error;
};

// Stays open until the process exits.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& file);

  void* Find(const char* symbol) const;

 private:
  std::string file_;
};

template <const SharedLibrary& (*kOpen)(), const char* kName, class Signature>
struct Imported;

template <const SharedLibrary& (*kOpen)(), const char* kName, class Result, class... Parameters>
struct Imported<kOpen, kName, Result(Parameters...)> {
  static Result Call(Parameters... arguments) {
    static const auto function = reinterpret_cast<Result (*)(Parameters...)>(kOpen().Find(kName));
    return function(arguments...);
  }
};

}  // namespace hone

// Within a namespace, hides a library's C function behind one that first calls `open`. A
// function that is used without this fails to link.
#define HONE_IMPORT(open, function) HONE_IMPORT_AS(open, function, decltype(::function))

// For an overloaded function. The assertion checks that the header has this signature.
// NOLINTBEGIN(bugprone-macro-parentheses): `function` is a name.
#define HONE_IMPORT_AS(open, function, Signature)                                       \
  constexpr char kNameOf##function[] = #function;                                       \
  constexpr auto function = ::hone::Imported<open, kNameOf##function, Signature>::Call; \
  static_assert(std::is_pointer_v<decltype(static_cast<std::add_pointer_t<Signature>>(::function))>)
// NOLINTEND(bugprone-macro-parentheses)
