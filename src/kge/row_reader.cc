#include "kge/row_reader.h"

#include <csv.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "kge/spelling.h"

namespace hone::kge {
namespace {

constexpr char kUnknown = '\0';
constexpr int kMostLinesInRow = 100;
constexpr std::string_view kSpreadsheetDeclaration = "sep=";
constexpr std::pair<std::string_view, char> kDelimiters[] = {
    {"tab", '\t'}, {"comma", ','}, {"semicolon", ';'}, {"bar", '|'}, {"space", ' '}};

char ParseDelimiter(std::string_view text) {
  if (text.empty()) return kUnknown;
  if (text == "\\t") return '\t';
  for (const auto& [name, delimiter] : kDelimiters) {
    if (text == name) return delimiter;
  }
  if (text.size() > 1 || text == "\"") {
    FailUsage("--delimiter: expected tab, comma, semicolon, space or one character, found {}",
              Excerpt(text));
  }
  return text[0];
}

bool IsQuoted(std::string_view field) { return field.starts_with('"'); }

void SplitAtEach(std::string_view text, char delimiter, std::vector<std::string_view>& pieces) {
  pieces.clear();
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(delimiter, begin), text.size());
    pieces.push_back(TrimName(text.substr(begin, end - begin)));
    begin = end + 1;
  }
}

}  // namespace

RowReader::RowReader(LineReader& lines, const GraphOptions& options, size_t fewest_fields)
    : lines_(lines),
      delimiter_(ParseDelimiter(options.delimiter)),
      quotes_(options.quotes.value_or(true)),
      fewest_fields_(fewest_fields) {}

std::string RowReader::DelimiterName() const {
  for (const auto& [name, delimiter] : kDelimiters) {
    if (delimiter == delimiter_) return std::string(name) + "s";
  }
  return Excerpt({&delimiter_, 1});
}

bool RowReader::Next() {
  while (lines_.NextFilled()) {
    text_ = lines_.line();
    line_number_ = lines_.number();
    if (line_number_ == 1 && text_.starts_with(kSpreadsheetDeclaration) &&
        text_.size() == kSpreadsheetDeclaration.size() + 1) {
      if (delimiter_ == kUnknown) delimiter_ = text_.back();
      continue;
    }
    const bool has_delimiter = delimiter_ != kUnknown || FindDelimiter();
    // A name may start with `#` too, so a comment is a line that cannot be a row.
    if (text_.starts_with('#') && text_.find('\t') == std::string_view::npos &&
        (!has_delimiter || SplitFields(delimiter_) != Quoting::kWhole ||
         fields_.size() < fewest_fields_ || (delimiter_ == ' ' && fields_[0] == "#"))) {
      if (comments_++ == 0) first_comment_ = line_number_;
      continue;
    }
    if (!has_delimiter) {
      Fail(
          "{}: expected {} fields between tabs, commas, semicolons or spaces, "
          "found {}; --skip-lines={} passes over a title, and --delimiter names another separator",
          Place(), fewest_fields_, Excerpt(text_), line_number_);
    }
    ReadFields();
    if (!std::ranges::all_of(fields_, &std::string_view::empty)) return true;
  }
  if (comments_ > 0) {
    Warn("{}: passed over {} comment lines from here on", lines_.Place(first_comment_), comments_);
  }
  return false;
}

bool RowReader::FindDelimiter() {
  std::string possible;
  std::string exact;
  for (const auto& [name, delimiter] : kDelimiters) {
    const Quoting quoting = SplitFields(delimiter);
    // The count of fields is not known until an open quote closes.
    const size_t count = quoting == Quoting::kOpen ? fewest_fields_ : fields_.size();
    if (count < fewest_fields_ || text_.find(delimiter) == std::string_view::npos) continue;
    if (delimiter == ' ' && (!possible.empty() || text_.starts_with("# "))) continue;
    if (delimiter == ' ' && (count > fewest_fields_ || text_.find('\t') != text_.npos)) continue;
    possible += delimiter;
    if (count == fewest_fields_) exact += delimiter;
    if (delimiter == '\t') break;
  }
  if (possible.size() > 1 && exact.size() != 1) {
    Fail("{}: both '{}' and '{}' could separate the fields of {}; say which with --delimiter",
         Place(), possible[0], possible[1], Excerpt(text_));
  }
  if (!possible.empty()) delimiter_ = (possible.size() > 1 ? exact : possible)[0];
  return !possible.empty();
}

void RowReader::ReadFields() {
  Quoting quoting = SplitFields(delimiter_);
  if (quoting == Quoting::kWhole) return;
  const std::string first_line(text_);
  joined_lines_ = first_line;
  for (int count = 1; quoting == Quoting::kOpen && count < kMostLinesInRow && lines_.Next();
       ++count) {
    text_ = joined_lines_.append("\n").append(lines_.line());
    quoting = SplitQuotedFields(delimiter_);
  }
  if (quoting != Quoting::kWhole) {
    Fail(
        "{}: expected a quoted field to end in a quote, and quotes within it to be doubled, found "
        "{}; --quotes=false reads quotes as part of the names",
        Place(), Excerpt(first_line));
  }
}

RowReader::Quoting RowReader::SplitFields(char delimiter) {
  // A row that starts with a quote need not be searched for one.
  const bool starts_quoted = quotes_ && IsQuoted(text_);
  if (!starts_quoted) SplitAtEach(text_, delimiter, fields_);
  Quoting quoting = Quoting::kWhole;
  if (starts_quoted || (quotes_ && std::ranges::any_of(fields_, IsQuoted))) {
    quoting = SplitQuotedFields(delimiter);
  }
  if (quoting == Quoting::kBroken && delimiter == '\t') {
    // Most programs write TSV without quoting, and so write names like "Weird Al" Yankovic.
    std::vector<std::string_view> pieces;
    SplitAtEach(text_, delimiter, pieces);
    for (const std::string_view piece : pieces) {
      if (!IsQuoted(piece) || AddQuotedFields(piece, delimiter) != Quoting::kWhole) {
        fields_.push_back(piece);
      }
    }
    quoting = Quoting::kWhole;
  }
  if (delimiter == ' ') std::erase(fields_, "");
  return quoting;
}

RowReader::Quoting RowReader::SplitQuotedFields(char delimiter) {
  fields_.clear();
  unquoted_.clear();
  unquoted_.reserve(text_.size());
  return AddQuotedFields(text_, delimiter);
}

// Adds nothing unless the quotes are whole.
RowReader::Quoting RowReader::AddQuotedFields(std::string_view text, char delimiter) {
  const auto keep = [](void* data, size_t size, void* reader) {
    RowReader& self = *static_cast<RowReader*>(reader);
    const size_t start = self.unquoted_.size();
    self.unquoted_.append(static_cast<char*>(data), size);
    self.fields_.push_back(TrimName(std::string_view(self.unquoted_).substr(start)));
  };
  const size_t old_fields = fields_.size();
  const size_t old_bytes = unquoted_.size();
  if (!parser_) {
    parser_.reset(new csv_parser);
    csv_init(parser_.get(), CSV_STRICT | CSV_STRICT_FINI);
  }
  csv_set_delim(parser_.get(), delimiter);
  const bool parsed =
      csv_parse(parser_.get(), text.data(), text.size(), keep, nullptr, this) == text.size();
  if (parsed && csv_fini(parser_.get(), keep, nullptr, this) == 0) return Quoting::kWhole;
  // It has stopped in the middle of a row.
  parser_.reset();
  fields_.resize(old_fields);
  unquoted_.resize(old_bytes);
  return parsed ? Quoting::kOpen : Quoting::kBroken;
}

void RowReader::ParserDeleter::operator()(csv_parser* parser) const {
  csv_free(parser);
  delete parser;
}

}  // namespace hone::kge
