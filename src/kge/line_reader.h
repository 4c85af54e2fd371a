#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "io/input.h"

namespace hone::kge {

// The numbered lines of a UTF-8 text, which may end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(Input& input) : input_(input) {}

  // False at the end.
  bool Next();
  // Passes over lines of white space.
  bool NextFilled();
  // Makes the next call give the current line again.
  void PutBack() { put_back_ = true; }

  std::string_view line() const { return line_; }
  int64_t number() const { return number_; }
  const std::string& name() const { return input_.name(); }

  // The start of a message, such as "train.txt, line 7".
  std::string Place(int64_t line_number) const;
  std::string Place() const { return Place(number_); }

 private:
  void CheckIsText() const;

  Input& input_;
  std::string buffer_;
  std::string_view unread_;
  std::string_view line_;
  int64_t number_ = 0;
  bool put_back_ = false;
};

}  // namespace hone::kge
