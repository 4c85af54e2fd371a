#include "io/kaldi_stream.h"

#include <charconv>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone {
namespace {

constexpr std::string_view kBinaryMark("\0B", 2);
constexpr size_t kLongestWord = 4096;
constexpr int kSignificantDigits = 7;

// It would join the rows of a matrix into one.
bool IsLoneReturn(std::string_view two_bytes) {
  return two_bytes.find_first_not_of("\r\n") != std::string_view::npos;
}

}  // namespace

KaldiReader::KaldiReader(Input& input, std::string_view key) : input_(input), key_(key) {
  // One byte settles it for text, which may be all that a pipe has sent so far.
  binary_ = input.Peek().starts_with('\0') && input.Peek(2).starts_with(kBinaryMark);
  if (binary_) input.Skip(kBinaryMark.size());
}

char KaldiReader::PeekText(bool in_line) {
  for (; !input_.AtEnd(); input_.Skip(1)) {
    const char next = input_.Peek()[0];
    if (!IsSpace(next) || (in_line && next == '\n')) return next;
    if (in_line && next == '\r' && IsLoneReturn(input_.Peek(2).substr(0, 2))) {
      Fail("lines must end with LF or CRLF, not CR");
    }
  }
  return '\n';
}

bool KaldiReader::AcceptText(char byte) {
  const bool found = PeekText() == byte;
  if (found) input_.Skip(1);
  return found;
}

std::string_view KaldiReader::PeekWord(bool number) {
  PeekText();
  const auto ends = [&](char byte) {
    return IsSpace(byte) || (number && (byte == ']' || byte == ';'));
  };
  for (size_t size = 0; size < kLongestWord; ++size) {
    const std::string_view bytes = input_.Peek(size + 1);
    if (bytes.size() == size || ends(bytes[size])) return bytes.substr(0, size);
  }
  FailExpecting("a word");
}

void KaldiReader::SkipToken(size_t size) {
  input_.Skip(size);
  if (!input_.AtEnd()) return input_.Skip(1);
  if (binary_) FailAtEnd("the rest of a token");
}

std::string KaldiReader::PeekToken() { return std::string(PeekWord()); }

std::string KaldiReader::Token() {
  std::string token = PeekToken();
  if (token.empty()) FailAtEnd("a token");
  SkipToken(token.size());
  return token;
}

bool KaldiReader::Accept(std::string_view token) {
  const bool found = PeekWord() == token;
  if (found) SkipToken(token.size());
  return found;
}

void KaldiReader::Expect(std::string_view token) {
  if (!Accept(token)) FailExpecting(token);
}

template <class Number>
Number KaldiReader::TextNumber(std::string_view what) {
  const std::string_view word = PeekWord(true);
  const std::optional<Number> number = ParseNumber<Number>(word);
  if (!number) FailExpecting(what);
  input_.Skip(word.size());
  return *number;
}

int32_t KaldiReader::TextInt() { return TextNumber<int32_t>("an integer"); }

int32_t KaldiReader::NotNegative(int32_t count) const {
  if (count < 0) Fail(fmt::format("expected a number that is not negative, found {}", count));
  return count;
}

int32_t KaldiReader::Count() { return NotNegative(Int()); }

double KaldiReader::Real() {
  constexpr std::string_view kWhat = "a real number";
  if (!binary_) return TextNumber<double>(kWhat);
  return input_.Peek().starts_with(sizeof(double)) ? Sized<double>(kWhat) : Sized<float>(kWhat);
}

bool KaldiReader::Bool() {
  if (AcceptText('T')) return true;
  if (!AcceptText('F')) FailExpecting("T or F");
  return false;
}

std::vector<int32_t> KaldiReader::Ints() {
  if (binary_) return SizedArray<int32_t>("a vector of integers");
  if (!AcceptText('[')) FailExpecting("[ and a vector of integers");
  std::vector<int32_t> values;
  while (!AcceptText(']')) values.push_back(Int());
  return values;
}

void KaldiReader::Fail(std::string_view problem) const {
  hone::Fail("{}, {}offset {}: {}", input_.name(), key_.empty() ? "" : "key " + key_ + ", ",
             input_.offset(), problem);
}

void KaldiReader::FailAtEnd(std::string_view what) const {
  Fail(fmt::format("expected {}, found the end of the file", what));
}

void KaldiReader::FailExpecting(std::string_view what) {
  constexpr size_t kShown = 40;
  const std::string_view next = input_.Peek(kShown).substr(0, kShown);
  if (next.empty()) FailAtEnd(what);
  const std::string_view word(next.begin(), std::find_if(next.begin() + 1, next.end(), IsSpace));
  Fail(fmt::format("expected {}, found {}", what, Excerpt(word)));
}

void KaldiWriter::Mark() {
  if (binary_) output_.Write(kBinaryMark);
}

void KaldiWriter::Token(std::string_view token) {
  output_.Write(token);
  Bare(' ');
}

void KaldiWriter::Digits(int32_t value) {
  char text[16];
  output_.Write({text, std::to_chars(text, std::end(text), value).ptr});
}

void KaldiWriter::Digits(double value) {
  char text[24];
  const auto written =
      std::to_chars(text, std::end(text), value, std::chars_format::general, kSignificantDigits);
  output_.Write({text, written.ptr});
}

template <class T>
void KaldiWriter::Number(T value) {
  if (binary_) {
    Bare(char{sizeof value});
    Bare(value);
  } else {
    Digits(value);
    Bare(' ');
  }
}

void KaldiWriter::Int(int32_t value) { Number(value); }
void KaldiWriter::Float(float value) { Number(value); }
void KaldiWriter::Double(double value) { Number(value); }

void KaldiWriter::Bool(bool value) {
  Bare(value ? 'T' : 'F');
  if (!binary_) Bare(' ');
}

void KaldiWriter::Ints(std::span<const int32_t> values) {
  if (binary_) return SizedArray(values);
  Token("[");
  for (const int32_t value : values) Int(value);
  output_.Write("]\n");
}

void KaldiWriter::EndLine() {
  if (!binary_) Bare('\n');
}

}  // namespace hone
