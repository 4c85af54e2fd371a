#pragma once

// The tokens and numbers of which Kaldi's objects are made, in its binary and its text form.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "io/output.h"

namespace hone {

// Reads one object. Errors name the input, the place, what was expected and what was found.
class KaldiReader {
 public:
  // Takes the mark `\0B` that opens a binary object, if it is there. `key` is for messages.
  explicit KaldiReader(Input& input, std::string_view key = {});

  bool binary() const { return binary_; }
  Input& input() { return input_; }

  std::string Token();
  // The next token, which stays unread.
  std::string PeekToken();
  void Expect(std::string_view token);
  // Takes the next token if it is this one.
  bool Accept(std::string_view token);

  int32_t Int();
  // An Int that is not negative.
  int32_t Count();
  // Of either width.
  double Real();
  bool Bool();
  std::vector<int32_t> Ints();

  // Throws `problem`, preceded by the input's name, the key and the offset.
  [[noreturn]] void Fail(std::string_view problem) const;

 private:
  Input& input_;
  std::string key_;
  bool binary_ = false;
};

class KaldiWriter {
 public:
  KaldiWriter(Output& output, bool binary) : output_(output), binary_(binary) {}

  bool binary() const { return binary_; }
  Output& output() { return output_; }

  // Opens a binary object with `\0B`; nothing in text.
  void Mark();
  void Token(std::string_view token);
  void Int(int32_t value);
  void Float(float value);
  void Double(double value);
  void Bool(bool value);
  void Ints(std::span<const int32_t> values);
  // In text only.
  void EndLine();

 private:
  Output& output_;
  bool binary_;
};

}  // namespace hone
