#pragma once

// The tokens and numbers of which Kaldi's objects are made, in its binary and its text form.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "io/output.h"

namespace hone {

constexpr bool IsSpace(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

// Reads one object. Errors name the input, the place, what was expected and what was found.
class KaldiReader {
 public:
  // Takes the mark `\0B` that opens a binary object, if it is there. `key` is its key in a table.
  explicit KaldiReader(Input& input, std::string_view key = {});

  bool binary() const { return binary_; }
  const std::string& key() const { return key_; }
  Input& input() { return input_; }

  std::string Token();
  // The next token, which stays unread.
  std::string PeekToken();
  void Expect(std::string_view token);
  // Takes the next token if it is this one.
  bool Accept(std::string_view token);

  int32_t Int() { return binary_ ? Sized<int32_t>("an integer") : TextInt(); }
  // An Int that is not negative.
  int32_t Count();
  // Of either width.
  double Real();
  bool Bool();
  std::vector<int32_t> Ints();

  // A binary value without a size byte. `what` is for messages.
  template <class T>
  T Bare(std::string_view what) {
    const std::string_view bytes = input_.Peek(sizeof(T));
    if (bytes.size() < sizeof(T)) [[unlikely]]
      FailAtEnd(what);
    T value;
    std::memcpy(&value, bytes.begin(), sizeof(T));
    input_.Skip(sizeof(T));
    return value;
  }

  // Allocates only as data arrives, so a wrong `count` from a damaged file is harmless.
  template <class T>
  std::vector<T> BareArray(uint64_t count, std::string_view what) {
    constexpr uint64_t kFirstPiece = 1 << 20;
    std::vector<T> values;
    while (values.size() < count) {
      const uint64_t done = values.size();
      values.resize(std::min(count, std::max(4 * done, kFirstPiece)));
      const size_t bytes = (values.size() - done) * sizeof(T);
      if (input_.Read(&values[done], bytes) < bytes) FailAtEnd(what);
    }
    return values;
  }

  // Kaldi's vector of integers, in binary.
  template <class T>
  std::vector<T> SizedArray(std::string_view what) {
    const auto count = Sized<int32_t>(what, sizeof(T));
    return BareArray<T>(NotNegative(count), what);
  }

  // For text. The next byte that is not white space, or is a newline that `in_line` stops at,
  // stays unread. The end of the input shows as a newline.
  char PeekText(bool in_line = false);
  // Takes the next byte that is not white space, if it is this one.
  bool AcceptText(char byte);

  // Throws `problem`, preceded by the input's name, the key and the offset.
  [[noreturn]] void Fail(std::string_view problem) const;
  // Says that `what` was expected, and shows what comes instead.
  [[noreturn]] void FailExpecting(std::string_view what);

 private:
  template <class T>
  T Sized(std::string_view what, char size = sizeof(T)) {
    if (!input_.Peek().starts_with(size)) [[unlikely]]
      FailExpecting(what);
    input_.Skip(1);
    return Bare<T>(what);
  }
  template <class Number>
  Number TextNumber(std::string_view what);
  int32_t TextInt();
  int32_t NotNegative(int32_t count) const;
  // Valid until the next read.
  std::string_view PeekWord(bool number = false);
  void SkipToken(size_t size);
  [[noreturn]] void FailAtEnd(std::string_view what) const;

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

  template <class T>
  void Bare(const T& value) {
    output_.Write(&value, sizeof value);
  }
  template <class T>
  void BareArray(std::span<const T> values) {
    output_.Write(values.data(), values.size_bytes());
  }
  template <class T>
  void SizedArray(std::span<const T> values) {
    Bare(char{sizeof(T)});
    Bare(static_cast<int32_t>(values.size()));
    BareArray(values);
  }
  // A number as text, with nothing after it.
  void Digits(int32_t value);
  void Digits(double value);

 private:
  template <class T>
  void Number(T value);

  Output& output_;
  bool binary_;
};

}  // namespace hone
