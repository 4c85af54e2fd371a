#include "io/table_values.h"

#include "base/error.h"

namespace hone {

std::vector<std::string> ReadWords(KaldiReader& reader) {
  if (reader.binary()) reader.Fail("expected words, found a binary object");
  std::vector<std::string> words;
  while (reader.PeekText(true) != '\n') {
    // Token would take the newline after the last.
    words.push_back(reader.PeekToken());
    reader.input().Skip(words.back().size());
  }
  return words;
}

std::string ReadWord(KaldiReader& reader) {
  const std::vector<std::string> words = ReadWords(reader);
  if (words.size() != 1) reader.Fail(fmt::format("expected one word, found {}", words.size()));
  return words[0];
}

}  // namespace hone
