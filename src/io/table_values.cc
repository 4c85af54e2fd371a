#include "io/table_values.h"

#include "base/error.h"

namespace hone {
namespace {

// A counted list in binary, and the rest of the line in text.
template <class Read>
auto ReadList(KaldiReader& reader, const Read& read) {
  std::vector<decltype(read())> items;
  if (reader.binary()) {
    for (int32_t left = reader.Count(); left > 0; --left) items.push_back(read());
  } else {
    while (reader.PeekText(true) != '\n') items.push_back(read());
  }
  return items;
}

}  // namespace

std::vector<std::string> ReadWords(KaldiReader& reader) {
  if (reader.binary()) reader.Fail("expected words, found a binary object");
  return ReadList(reader, [&] {
    // Token would take the newline after the last.
    std::string word = reader.PeekToken();
    reader.input().Skip(word.size());
    return word;
  });
}

std::string ReadWord(KaldiReader& reader) {
  const std::vector<std::string> words = ReadWords(reader);
  if (words.size() != 1) reader.Fail(fmt::format("expected one word, found {}", words.size()));
  return words[0];
}

std::vector<int32_t> ReadAlignment(KaldiReader& reader) {
  return ReadList(reader, [&] { return reader.Int(); });
}

Posterior ReadPosterior(KaldiReader& reader) {
  return ReadList(reader, [&] {
    Posterior::value_type frame;
    ReadWeightedIds(reader, frame);
    return frame;
  });
}

void WriteAlignment(KaldiWriter& writer, std::span<const int32_t> values) {
  if (writer.binary()) writer.Int(values.size());
  for (const int32_t value : values) writer.Int(value);
  writer.EndLine();
}

void WritePosterior(KaldiWriter& writer, const Posterior& posterior) {
  if (writer.binary()) writer.Int(posterior.size());
  for (const auto& frame : posterior) WriteWeightedIds(writer, frame);
  writer.EndLine();
}

}  // namespace hone
