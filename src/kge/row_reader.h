#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kge/graph.h"
#include "kge/line_reader.h"

struct csv_parser;  // NOLINT(readability-identifier-naming)

namespace hone::kge {

// The rows of a table: TSV, CSV, or names between spaces. Passes over
// empty rows, and over `#` comments with a warning.
class RowReader {
 public:
  RowReader(LineReader& lines, const GraphOptions& options, size_t fewest_fields);

  // False at the end.
  bool Next();

  // Without quotes or outer white space. They last until the next row.
  std::vector<std::string_view>& fields() { return fields_; }
  // The row as it stands in the file.
  std::string_view text() const { return text_; }
  char delimiter() const { return delimiter_; }
  // Such as "commas".
  std::string DelimiterName() const;
  int64_t line_number() const { return line_number_; }
  std::string Place() const { return lines_.Place(line_number_); }

 private:
  enum class Quoting { kWhole, kOpen, kBroken };
  struct ParserDeleter {
    void operator()(csv_parser* parser) const;
  };

  bool FindDelimiter();
  void ReadFields();
  Quoting SplitFields(char delimiter);
  Quoting SplitQuotedFields(char delimiter);
  Quoting AddQuotedFields(std::string_view text, char delimiter);

  LineReader& lines_;
  char delimiter_;
  bool quotes_;
  size_t fewest_fields_;
  std::string_view text_;
  std::string joined_lines_;
  std::vector<std::string_view> fields_;
  // Has room for the whole row beforehand, since `fields_` points into it.
  std::string unquoted_;
  std::unique_ptr<csv_parser, ParserDeleter> parser_;
  int64_t line_number_ = 0;
  int64_t comments_ = 0;
  int64_t first_comment_ = 0;
};

}  // namespace hone::kge
