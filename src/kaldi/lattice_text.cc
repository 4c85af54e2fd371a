#include "kaldi/lattice_text.h"

#include <cmath>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "kaldi/lattice_builder.h"

namespace hone::kaldi {
namespace {

// One of `STATE [WEIGHT]`, `FROM TO WORD [WEIGHT]` and `FROM TO ID WORD [WEIGHT]`, where a weight
// is `GRAPH,ACOUSTIC[,ID_ID_...]`.
class Line {
 public:
  Line(const KaldiReader& reader, std::string_view text) : reader_(reader), text_(text) {
    std::vector<std::string_view> fields = Split(text);
    if (fields.back().find(',') != std::string_view::npos) {
      ParseWeight(fields.back());
      fields.pop_back();
    }
    for (const std::string_view field : fields) numbers_.push_back(Label(field));
  }

  // Returns the state that the line is about.
  int32_t AddTo(LatticeBuilder& builder) const {
    if (numbers_.size() == 1) {
      builder.SetFinal(numbers_[0], costs_, transition_ids_);
    } else if (numbers_.size() == 3) {
      builder.AddChain(numbers_[0], {0, numbers_[2], costs_, numbers_[1]}, transition_ids_);
    } else if (numbers_.size() == 4 && transition_ids_.empty()) {
      builder.AddArc(numbers_[0], {numbers_[2], numbers_[3], costs_, numbers_[1]});
    } else {
      Refuse();
    }
    return numbers_[0];
  }

 private:
  [[noreturn]] void Refuse() const {
    reader_.Fail(
        fmt::format("expected an arc or a final state of a lattice, found {}", Excerpt(text_)));
  }

  int32_t Label(std::string_view text) const {
    const int32_t label = ParseNumber<int32_t>(text).value_or(-1);
    if (label < 0) Refuse();
    return label;
  }

  float Cost(std::string_view text) const {
    const std::optional<double> cost = text == "BadNumber" ? NAN : ParseNumber<double>(text);
    if (!cost) Refuse();
    return *cost;
  }

  void ParseWeight(std::string_view text) {
    const std::vector<std::string_view> parts = Split(text, ",");
    if (parts.size() != 2 && parts.size() != 3) Refuse();
    costs_ = {Cost(parts[0]), Cost(parts[1])};
    if (parts.size() == 2) return;
    for (const std::string_view id : Split(parts[2], "_")) transition_ids_.push_back(Label(id));
  }

  const KaldiReader& reader_;
  std::string_view text_;
  std::vector<int32_t> numbers_;
  Costs costs_;
  std::vector<int32_t> transition_ids_;
};

void WriteCost(KaldiWriter& writer, char separator, float cost) {
  writer.Bare(separator);
  if (std::isfinite(cost)) return writer.Digits(cost);
  writer.output().Write(std::isnan(cost) ? "BadNumber" : cost > 0 ? "Infinity" : "-Infinity");
}

void WriteLine(KaldiWriter& writer, int32_t state, std::initializer_list<int32_t> more,
               Costs costs) {
  writer.Digits(state);
  for (const int32_t number : more) {
    writer.Bare('\t');
    writer.Digits(number);
  }
  if (costs != Costs()) {
    WriteCost(writer, '\t', costs.graph);
    WriteCost(writer, ',', costs.acoustic);
  }
  writer.EndLine();
}

void WriteState(KaldiWriter& writer, const Lattice& lattice, int32_t state) {
  for (const Arc& arc : lattice.ArcsOf(state)) {
    WriteLine(writer, state, {arc.next, arc.transition_id, arc.word}, arc.costs);
  }
  if (lattice.finals[state] != Costs::Never() || lattice.ArcsOf(state).empty()) {
    WriteLine(writer, state, {}, lattice.finals[state]);
  }
}

}  // namespace

Lattice ReadTextLattice(KaldiReader& reader) {
  if (reader.PeekText(true) != '\n') reader.FailExpecting("a lattice");
  LatticeBuilder builder;
  int32_t start = -1;
  std::string line;
  reader.input().ReadLine(line);
  while (true) {
    if (!reader.input().ReadLine(line)) reader.FailExpecting("the blank line that ends a lattice");
    if (Trim(line).empty()) return builder.Finish(start);
    const int32_t state = Line(reader, line).AddTo(builder);
    if (start < 0) start = state;
  }
}

void WriteTextLattice(KaldiWriter& writer, const Lattice& lattice) {
  writer.EndLine();
  if (lattice.start >= 0) WriteState(writer, lattice, lattice.start);
  for (int32_t state = 0; state < lattice.states(); ++state) {
    if (state != lattice.start) WriteState(writer, lattice, state);
  }
  writer.EndLine();
}

}  // namespace hone::kaldi
