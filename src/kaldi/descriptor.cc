#include "kaldi/descriptor.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "kaldi/component.h"

namespace hone::kaldi {
namespace {

using Kind = Descriptor::Kind;

// In the order of Descriptor::Kind.
constexpr std::array<std::string_view, 11> kKeywords = {
    "",      "Offset",    "Append",   "Sum",   "Scale", "Const", "ReplaceIndex",
    "Round", "IfDefined", "Failover", "Switch"};

// Everything that walks a descriptor recurses.
constexpr int kMostDepth = 200;

class Parser {
 public:
  Parser(std::string_view text, const NodePlaces& nodes) : rest_(Trim(text)), nodes_(nodes) {}

  Descriptor ParseAll() {
    Descriptor descriptor = Parse(0);
    if (!rest_.empty()) Fail("expected the end of the descriptor, found {}", Excerpt(rest_));
    return descriptor;
  }

 private:
  Descriptor Parse(int depth) {
    if (depth > kMostDepth) Fail("expected a descriptor at most {} levels deep", kMostDepth);
    const std::string_view word = Word("a descriptor");
    if (!Accept('(')) {
      const auto node = nodes_.find(word);
      if (node == nodes_.end()) Fail("expected the name of a node, found {}", Excerpt(word));
      return {.node = node->second};
    }
    const auto keyword = std::ranges::find(kKeywords, word);
    if (keyword == kKeywords.end()) Fail("the descriptor {} is not supported", Excerpt(word));
    Descriptor descriptor = {.kind = static_cast<Kind>(keyword - kKeywords.begin())};
    ParseArguments(descriptor, depth + 1);
    Expect(')');
    const bool adds_nothing = descriptor.kind == Kind::kSum && descriptor.parts.size() == 1;
    return adds_nothing ? std::move(descriptor.parts[0]) : std::move(descriptor);
  }

  void ParseArguments(Descriptor& into, int depth) {
    if (into.kind == Kind::kScale || into.kind == Kind::kConst) {
      into.value = Real();
      Expect(',');
    }
    if (into.kind == Kind::kConst) {
      into.number = Integer(1, kMostColumns);
      return;
    }
    into.parts.push_back(Parse(depth));
    switch (into.kind) {
      case Kind::kAppend:
      case Kind::kSwitch:
        while (Accept(',')) into.parts.push_back(Parse(depth));
        break;
      case Kind::kSum:
        ParseTerms(into, depth);
        break;
      case Kind::kFailover:
        Expect(',');
        into.parts.push_back(Parse(depth));
        break;
      case Kind::kOffset:
        into.number = FramesAfterComma(-kMostFramesAway);
        if (Accept(',') && Word("an offset of x") != "0") RefuseX();
        break;
      case Kind::kRound:
        into.number = FramesAfterComma(1);
        break;
      case Kind::kReplaceIndex:
        Expect(',');
        ExpectIndexT();
        into.number = FramesAfterComma(-kMostFramesAway);
        break;
      default:
        break;
    }
  }

  // Sum(a, b, c) is Sum(a, Sum(b, c)).
  void ParseTerms(Descriptor& sum, int depth) {
    if (!Accept(',')) return;
    Descriptor rest = {.kind = Kind::kSum};
    ParseArguments(rest, depth + 1);
    sum.parts.push_back(std::move(rest.parts.size() == 1 ? rest.parts[0] : rest));
  }

  void ExpectIndexT() {
    const std::string_view index = Word("the index t");
    if (index == "x") RefuseX();
    if (index != "t") Fail("expected the index t, found {}", Excerpt(index));
  }

  [[noreturn]] static void RefuseX() {
    Fail("a descriptor that changes the x index is not supported");
  }

  int FramesAfterComma(int lowest) {
    Expect(',');
    return Integer(lowest, kMostFramesAway);
  }

  int Integer(int lowest, int highest) {
    const std::string_view word = Word("a whole number");
    const std::optional<int> number = ParseNumber<int>(word);
    if (!number || *number < lowest || *number > highest) {
      Fail("expected a whole number from {} to {}, found {}", lowest, highest, Excerpt(word));
    }
    return *number;
  }

  float Real() {
    const std::string_view word = Word("a number");
    const std::optional<float> number = ParseNumber<float>(word);
    if (!number || !std::isfinite(*number)) {
      Fail("expected a finite number, found {}", Excerpt(word));
    }
    return *number;
  }

  std::string_view Word(std::string_view expected) {
    const std::string_view word = rest_.substr(0, rest_.find_first_of("(), \t"));
    if (word.empty()) Fail("expected {}, found {}", expected, Upcoming());
    rest_ = Trim(rest_.substr(word.size()));
    return word;
  }

  bool Accept(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_ = Trim(rest_.substr(1));
    return true;
  }

  void Expect(char mark) {
    if (!Accept(mark)) Fail("expected '{}', found {}", mark, Upcoming());
  }

  std::string Upcoming() const {
    return rest_.empty() ? "the end of the descriptor" : Excerpt(rest_);
  }

  std::string_view rest_;
  const NodePlaces& nodes_;
};

// With Kaldi's six digits where they lose nothing.
std::string FormatReal(float value) {
  const std::string text = fmt::format("{:g}", value);
  return ParseNumber<float>(text) == value ? text : fmt::format("{}", value);
}

}  // namespace

Descriptor ParseDescriptor(std::string_view text, const NodePlaces& nodes) {
  return Parser(text, nodes).ParseAll();
}

std::string FormatDescriptor(const Descriptor& descriptor,
                             std::span<const std::string> node_names) {
  const Kind kind = descriptor.kind;
  if (kind == Kind::kNode) return node_names[descriptor.node];
  std::vector<std::string> arguments;
  if (kind == Kind::kScale || kind == Kind::kConst) {
    arguments.push_back(FormatReal(descriptor.value));
  }
  for (const Descriptor& part : descriptor.parts) {
    arguments.push_back(FormatDescriptor(part, node_names));
  }
  if (kind == Kind::kReplaceIndex) arguments.emplace_back("t");
  if (kind == Kind::kOffset || kind == Kind::kConst || kind == Kind::kReplaceIndex ||
      kind == Kind::kRound) {
    arguments.push_back(std::to_string(descriptor.number));
  }
  return fmt::format("{}({})", kKeywords[static_cast<int>(kind)], Join(arguments, ", "));
}

}  // namespace hone::kaldi
