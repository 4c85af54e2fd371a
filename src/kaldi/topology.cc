#include "kaldi/topology.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace hone::kaldi {
namespace {

// In binary, this stands before the number of entries.
constexpr int32_t kTwoPdfsMark = -1;
// A table is indexed by them.
constexpr int32_t kLargestPhone = 1'000'000;

Topology::Transition ReadTransition(KaldiReader& reader) {
  return {reader.Count(), static_cast<float>(reader.Real())};
}

void ReadBinary(KaldiReader& reader, Topology& topology) {
  topology.phones = reader.Ints();
  topology.entry_of_phone = reader.Ints();
  int32_t entries = reader.Int();
  const bool two_pdfs = entries == kTwoPdfsMark;
  if (two_pdfs) entries = reader.Count();
  for (; entries > 0; --entries) {
    Topology::Entry& entry = topology.entries.emplace_back();
    for (int32_t states = reader.Count(); states > 0; --states) {
      Topology::State& state = entry.emplace_back();
      state.forward_class = reader.Int();
      state.self_loop_class = two_pdfs ? reader.Int() : state.forward_class;
      for (int32_t left = reader.Count(); left > 0; --left) {
        state.transitions.push_back(ReadTransition(reader));
      }
    }
  }
}

Topology::State ReadTextState(KaldiReader& reader, int32_t number) {
  reader.Expect(std::to_string(number));
  Topology::State state;
  if (reader.Accept("<PdfClass>")) {
    state.forward_class = state.self_loop_class = reader.Int();
  } else if (reader.Accept("<ForwardPdfClass>")) {
    state.forward_class = reader.Int();
    reader.Expect("<SelfLoopPdfClass>");
    state.self_loop_class = reader.Int();
  }
  while (reader.Accept("<Transition>")) state.transitions.push_back(ReadTransition(reader));
  reader.Expect("</State>");
  return state;
}

void ReadText(KaldiReader& reader, Topology& topology) {
  std::vector<int32_t>& entry_of = topology.entry_of_phone;
  while (reader.Accept("<TopologyEntry>")) {
    reader.Expect("<ForPhones>");
    while (!reader.Accept("</ForPhones>")) {
      const int32_t phone = reader.Count();
      if (phone > kLargestPhone) {
        reader.Fail(fmt::format("expected a phone up to {}, found {}", kLargestPhone, phone));
      }
      entry_of.resize(std::max<size_t>(entry_of.size(), phone + 1), -1);
      entry_of[phone] = topology.entries.size();
      topology.phones.push_back(phone);
    }
    Topology::Entry& entry = topology.entries.emplace_back();
    while (reader.Accept("<State>")) entry.push_back(ReadTextState(reader, entry.size()));
    reader.Expect("</TopologyEntry>");
  }
  std::ranges::sort(topology.phones);
}

void WriteTransition(KaldiWriter& writer, const Topology::Transition& transition) {
  if (!writer.binary()) writer.Token("<Transition>");
  writer.Int(transition.next);
  writer.Float(transition.probability);
}

void WriteBinary(KaldiWriter& writer, const Topology& topology, bool two_pdfs) {
  writer.Ints(topology.phones);
  writer.Ints(topology.entry_of_phone);
  if (two_pdfs) writer.Int(kTwoPdfsMark);
  writer.Int(topology.entries.size());
  for (const Topology::Entry& entry : topology.entries) {
    writer.Int(entry.size());
    for (const Topology::State& state : entry) {
      writer.Int(state.forward_class);
      if (two_pdfs) writer.Int(state.self_loop_class);
      writer.Int(state.transitions.size());
      for (const auto& transition : state.transitions) WriteTransition(writer, transition);
    }
  }
}

void WriteTextState(KaldiWriter& writer, const Topology::State& state, int number, bool two_pdfs) {
  writer.Token("<State>");
  writer.Int(number);
  if (state.forward_class >= 0) {
    writer.Token(two_pdfs ? "<ForwardPdfClass>" : "<PdfClass>");
    writer.Int(state.forward_class);
    if (two_pdfs) {
      writer.Token("<SelfLoopPdfClass>");
      writer.Int(state.self_loop_class);
    }
  }
  for (const auto& transition : state.transitions) WriteTransition(writer, transition);
  writer.output().Write("</State> \n");
}

void WriteText(KaldiWriter& writer, const Topology& topology, bool two_pdfs) {
  writer.EndLine();
  for (int index = 0; const Topology::Entry& entry : topology.entries) {
    writer.output().Write("<TopologyEntry> \n<ForPhones> \n");
    for (const int32_t phone : topology.phones) {
      if (topology.entry_of_phone[phone] == index) writer.Int(phone);
    }
    writer.output().Write("\n</ForPhones> \n");
    for (int number = 0; const auto& state : entry)
      WriteTextState(writer, state, number++, two_pdfs);
    writer.output().Write("</TopologyEntry> \n");
    ++index;
  }
}

}  // namespace

Topology Topology::Read(KaldiReader& reader) {
  Topology topology;
  reader.Expect("<Topology>");
  reader.binary() ? ReadBinary(reader, topology) : ReadText(reader, topology);
  reader.Expect("</Topology>");
  for (int32_t last = 0; const int32_t phone : topology.phones) {
    if (phone <= std::exchange(last, phone) || topology.Find(phone, 0) == nullptr) {
      reader.Fail(
          fmt::format("expected distinct phones from 1 up, each with states, found {}", phone));
    }
  }
  return topology;
}

void Topology::Write(KaldiWriter& writer) const {
  writer.Token("<Topology>");
  (writer.binary() ? WriteBinary : WriteText)(writer, *this, HasTwoPdfs());
  writer.Token("</Topology>");
  writer.EndLine();
}

const Topology::State* Topology::Find(int32_t phone, int32_t state) const {
  const auto within = [](int32_t index, const auto& list) { return size_t(index) < list.size(); };
  if (!within(phone, entry_of_phone) || !within(entry_of_phone[phone], entries)) return nullptr;
  const Entry& entry = entries[entry_of_phone[phone]];
  return within(state, entry) ? &entry[state] : nullptr;
}

bool Topology::HasTwoPdfs() const {
  return std::ranges::any_of(entries, [](const Entry& entry) {
    return std::ranges::any_of(
        entry, [](const State& state) { return state.forward_class != state.self_loop_class; });
  });
}

}  // namespace hone::kaldi
