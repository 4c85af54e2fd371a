// Lattices in OpenFst's binary `vector` format.

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "kaldi/lattice_builder.h"
#include "kaldi/lattice_text.h"

namespace hone::kaldi {
namespace {

constexpr int32_t kMagic = 2125659606;
constexpr int32_t kVersion = 2;
// "Expanded" and "mutable", which claim nothing about the graph.
constexpr uint64_t kProperties = 3;
constexpr int64_t kMostItems = 1 << 30;
constexpr std::string_view kRest = "the rest of a lattice";

// What follows the names of the types.
struct Header {
  int32_t version;
  int32_t flags;
  uint64_t properties;
  int64_t start;
  int64_t states;
  int64_t unused_arc_count;
};

struct StateHead {
  Costs final_costs;
  uint64_t arcs;
};

static_assert(sizeof(Header) == 40 && sizeof(StateHead) == 16 && sizeof(Arc) == 20);

std::string ReadTypeName(KaldiReader& reader) {
  constexpr uint32_t kLongest = 64;
  const uint32_t size = std::min(reader.Bare<uint32_t>(kRest), kLongest);
  const std::vector<char> name = reader.BareArray<char>(size, kRest);
  return {name.begin(), name.end()};
}

void WriteTypeName(KaldiWriter& writer, std::string_view name) {
  writer.Bare(static_cast<int32_t>(name.size()));
  writer.output().Write(name);
}

void CheckTarget(const KaldiReader& reader, int64_t state, int64_t states) {
  if (state < 0 || state >= states) {
    reader.Fail(fmt::format("expected one of a lattice's {} states, found {}", states, state));
  }
}

// Takes the states that lie whole in the input's buffer, growing the list of arcs once for all.
void TakeBufferedStates(Input& input, int32_t states, Lattice& lattice) {
  const std::string_view bytes = input.Peek();
  const int32_t first = lattice.states();
  for (size_t left = bytes.size(); lattice.states() < states && left >= sizeof(StateHead);) {
    StateHead head;
    std::memcpy(&head, bytes.end() - left, sizeof head);
    left -= sizeof head;
    if (head.arcs > left / sizeof(Arc)) break;
    left -= head.arcs * sizeof(Arc);
    lattice.finals.push_back(head.final_costs);
    lattice.arc_begin.push_back(lattice.arc_begin.back() + head.arcs);
  }
  lattice.arcs.resize(lattice.arc_begin.back());
  const char* from = bytes.data();
  for (int32_t state = first; state < lattice.states(); ++state) {
    from += sizeof(StateHead);
    for (int32_t arc = lattice.arc_begin[state]; arc < lattice.arc_begin[state + 1]; ++arc) {
      std::memcpy(&lattice.arcs[arc], from, sizeof(Arc));
      from += sizeof(Arc);
    }
  }
  input.Skip(from - bytes.data());
}

// The kind that examples hold, whose arcs lie in the file as they do in memory.
Lattice ReadPlainStates(KaldiReader& reader, const Header& header) {
  constexpr int64_t kMostReserved = 1 << 16;
  Lattice lattice;
  lattice.start = header.start;
  lattice.finals.reserve(std::min(header.states, kMostReserved));
  lattice.arc_begin.reserve(lattice.finals.capacity() + 1);
  while (lattice.states() < header.states) {
    TakeBufferedStates(reader.input(), header.states, lattice);
    if (lattice.states() == header.states) break;
    const auto head = reader.Bare<StateHead>(kRest);
    if (head.arcs > kMostItems || lattice.arcs.size() + head.arcs > kMostItems) {
      reader.Fail(
          fmt::format("expected at most {} arcs, found a state with {}", kMostItems, head.arcs));
    }
    for (uint64_t i = 0; i < head.arcs; ++i) lattice.arcs.push_back(reader.Bare<Arc>(kRest));
    lattice.EndState(head.final_costs);
  }
  uint32_t highest = 0;
  for (const Arc& arc : lattice.arcs) highest = std::max<uint32_t>(highest, arc.next);
  CheckTarget(reader, highest, header.states);
  return lattice;
}

template <class Real>
Lattice ReadOtherStates(KaldiReader& reader, const Header& header, bool compact) {
  std::vector<int32_t> transition_ids;
  const auto read_weight = [&] {
    const Costs costs = {float(reader.Bare<Real>(kRest)), float(reader.Bare<Real>(kRest))};
    if (compact) transition_ids = reader.BareArray<int32_t>(reader.Bare<uint32_t>(kRest), kRest);
    return costs;
  };
  LatticeBuilder builder;
  for (int32_t state = 0; state < header.states; ++state) {
    const Costs final_costs = read_weight();
    builder.SetFinal(state, final_costs, transition_ids);
    for (auto left = reader.Bare<uint64_t>(kRest); left > 0; --left) {
      const Arc arc = {reader.Bare<int32_t>(kRest), reader.Bare<int32_t>(kRest), read_weight(),
                       reader.Bare<int32_t>(kRest)};
      CheckTarget(reader, arc.next, header.states);
      compact ? builder.AddChain(state, arc, transition_ids) : builder.AddArc(state, arc);
    }
  }
  return builder.Finish(header.start);
}

}  // namespace

Lattice ReadLattice(KaldiReader& reader) {
  if (!reader.input().Peek().starts_with(static_cast<char>(kMagic))) return ReadTextLattice(reader);
  if (reader.Bare<int32_t>(kRest) != kMagic) reader.Fail("expected the number that opens an FST");
  if (const std::string layout = ReadTypeName(reader); layout != "vector") {
    reader.Fail(fmt::format("expected an FST of the type vector, found {}", Excerpt(layout)));
  }
  const std::string arcs = ReadTypeName(reader);
  const auto header = reader.Bare<Header>(kRest);
  if (header.version != kVersion || header.flags != 0 || header.states < 0 ||
      header.states > kMostItems) {
    reader.Fail(fmt::format(
        "expected an FST of version {} with flags 0, found version {}, flags {} and {} states",
        kVersion, header.version, header.flags, header.states));
  }
  if (header.states == 0) return {};
  CheckTarget(reader, header.start, header.states);
  if (arcs == "lattice4") return ReadPlainStates(reader, header);
  if (arcs == "lattice8") return ReadOtherStates<double>(reader, header, false);
  if (arcs == "compactlattice44") return ReadOtherStates<float>(reader, header, true);
  if (arcs == "compactlattice84") return ReadOtherStates<double>(reader, header, true);
  reader.Fail(
      fmt::format("expected a lattice, found an FST with arcs of the type {}", Excerpt(arcs)));
}

void WriteLattice(KaldiWriter& writer, const Lattice& lattice) {
  if (!writer.binary()) return WriteTextLattice(writer, lattice);
  writer.Bare(kMagic);
  WriteTypeName(writer, "vector");
  WriteTypeName(writer, "lattice4");
  writer.Bare(Header{kVersion, 0, kProperties, lattice.start, lattice.states(), 0});
  for (int32_t state = 0; state < lattice.states(); ++state) {
    writer.Bare(StateHead{lattice.finals[state], lattice.ArcsOf(state).size()});
    for (const Arc& arc : lattice.ArcsOf(state)) writer.Bare(arc);
  }
}

}  // namespace hone::kaldi
