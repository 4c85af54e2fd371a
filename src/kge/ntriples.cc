#include "kge/ntriples.h"

#include <array>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <iterator>

#include "base/log.h"
#include "base/text.h"

namespace hone::kge {
namespace {

constexpr std::string_view kPlainLiteralType = "http://www.w3.org/2001/XMLSchema#string";

bool IsBlankOrComment(std::string_view text) {
  return Trim(text).empty() || Trim(text).starts_with('#');
}

// Each method takes its part off the front of the line and adds it to a name, or returns false.
class StatementParser {
 public:
  bool Parse(std::string_view line) {
    rest_ = line;
    for (const Slot slot : kSlots) {
      terms_[slot].clear();
      rest_ = Trim(rest_);
      expected_ = slot == kRelation ? "an <IRI>" : "an <IRI>, a _:node or, last, a \"literal\"";
      if (!TakeTerm(slot, terms_[slot]) || terms_[slot].empty()) return false;
    }
    rest_ = Trim(rest_);
    expected_ = "a full stop that ends the line";
    return Take(".") && IsBlankOrComment(rest_);
  }

  const std::string& term(Slot slot) const { return terms_[slot]; }
  std::string_view expected() const { return expected_; }
  std::string_view rest() const { return rest_; }

 private:
  bool Take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  bool TakeTerm(Slot slot, std::string& name) {
    if (Take("<")) return TakeEscaped('>', name);
    if (slot != kRelation && rest_.starts_with("_:")) return TakeWord(name);
    if (slot != kObject || !Take("\"")) return false;
    name += '"';
    if (!TakeEscaped('"', name)) return false;
    name += '"';
    if (rest_.starts_with('@')) return TakeWord(name);
    if (!Take("^^<")) return true;
    std::string type;
    if (!TakeEscaped('>', type)) return false;
    if (type != kPlainLiteralType) name.append("^^<").append(type).append(">");
    return true;
  }

  // A word may hold full stops, but the last one is the statement's.
  bool TakeWord(std::string& name) {
    std::string_view word = rest_.substr(0, rest_.find_first_of(" \t<#"));
    if (word.ends_with('.')) word.remove_suffix(1);
    name += word;
    return Take(word);
  }

  bool TakeEscaped(char closer, std::string& name) {
    while (!rest_.empty()) {
      const char letter = rest_[0];
      if (letter == '<' && closer == '>') return false;
      rest_.remove_prefix(1);
      if (letter == closer) return true;
      if (letter != '\\') {
        name += letter;
      } else if (!TakeEscape(name)) {
        expected_ = "a valid escape after the backslash";
        return false;
      }
    }
    expected_ = closer == '>' ? "a closing >" : "a closing quote";
    return false;
  }

  bool TakeEscape(std::string& name) {
    constexpr std::string_view kLetters = "tbnrf\"'\\";
    constexpr std::string_view kMeanings = "\t\b\n\r\f\"'\\";
    for (size_t i = 0; i < kLetters.size(); ++i) {
      if (!Take(kLetters.substr(i, 1))) continue;
      name += kMeanings[i];
      return true;
    }
    uint32_t code = TakeCode();
    // Programs that work in UTF-16 write a character above U+FFFF as a pair.
    if (code >> 10 == 0xd800 >> 10 && Take("\\")) {
      const uint32_t low = TakeCode();
      code = low >> 10 == 0xdc00 >> 10 ? 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff) : 0;
    }
    if (code == 0 || !boost::locale::utf::is_valid_codepoint(code)) return false;
    boost::locale::utf::utf_traits<char>::encode(code, std::back_inserter(name));
    return true;
  }

  // 0 if there is none.
  uint32_t TakeCode() {
    const size_t length = Take("u") ? 4 : Take("U") ? 8 : 0;
    const std::string_view digits = rest_.substr(0, length);
    uint32_t code = 0;
    const char* const end = std::from_chars(digits.begin(), digits.end(), code, 16).ptr;
    return digits.size() == length && end == digits.end() && Take(digits) ? code : 0;
  }

  std::array<std::string, 3> terms_;
  std::string_view rest_;
  std::string_view expected_;
};

}  // namespace

bool StartsLikeNTriples(std::string_view text) {
  for (const std::string_view line : Split(WithoutByteOrderMark(text), "\r\n")) {
    if (!IsBlankOrComment(line)) return StatementParser().Parse(line);
  }
  return false;
}

std::vector<Triple> ReadNTriples(LineReader& lines, Vocabulary& names) {
  TripleCollector triples(names);
  StatementParser parser;
  int64_t literals = 0;
  while (lines.Next()) {
    if (IsBlankOrComment(lines.line())) continue;
    if (!parser.Parse(lines.line())) {
      Fail("{}: expected N-Triples with {}, found {} in {}", lines.Place(), parser.expected(),
           parser.rest().empty() ? "the end" : Excerpt(parser.rest()), Excerpt(lines.line()));
    }
    triples.Add({parser.term(kSubject), parser.term(kRelation), parser.term(kObject)});
    literals += parser.term(kObject).starts_with('"');
  }
  if (literals > 0) Log("{}: the literals of {} triples count as entities", lines.name(), literals);
  return triples.Take();
}

}  // namespace hone::kge
