#include "kaldi/example_source.h"

#include <array>
#include <filesystem>
#include <optional>

#include "base/hash.h"
#include "base/options.h"
#include "base/parse_number.h"
#include "io/read_ahead.h"
#include "io/table_reader.h"
#include "kaldi/example_edit.h"
#include "kaldi/example_queues.h"

namespace hone::kaldi {
namespace {

// Minibatches of several shapes fill up at about the same time, so they come in bursts.
constexpr size_t kMinibatchesAhead = 4;

uint64_t HashExample(const Example& example, uint64_t hash) {
  const auto add = [&](const auto& items) {
    hash = HashBytes(items.data(), items.size() * sizeof items[0], hash);
  };
  add(example.key);
  for (const NodeValues& node : example.values) {
    add(node.name);
    add(node.indexes);
    if (const auto* dense = std::get_if<DenseMatrix>(&node.matrix)) {
      add(dense->values);
    } else if (const auto* sparse = std::get_if<SparseMatrix>(&node.matrix)) {
      add(sparse->entries);
    } else {
      const auto& compressed = std::get<CompressedMatrix>(node.matrix);
      add(std::array{compressed.min, compressed.range});
      add(compressed.bytes);
    }
  }
  for (const Supervision& output : example.supervision) {
    add(output.name);
    add(std::array{output.weight});
    add(output.alignment);
    add(output.lattice.finals);
    add(output.lattice.arcs);
    add(output.derivative_weights);
  }
  return hash;
}

bool IsStream(const ReadSpecifier& table) {
  std::error_code absent;
  return table.name.source == "-" || std::filesystem::is_other(table.name.source, absent);
}

}  // namespace

void ExampleSourceOptions::Register(OptionSet& options) {
  options.Add("minibatch-size", &minibatch_size,
              "Unmerged examples in a minibatch: 64, 32,16, 1:64, or by length 300=32/150=64");
  options.Add("buffer-size", &buffer_size, 0, INT32_MAX,
              "Unmerged examples held for shuffling; 1 keeps their order and 0 holds all");
  options.Add("frame-shift", &frame_shift, -kLargestFrameShift, kLargestFrameShift,
              "Add this to the times of the examples, as egs-copy does");
}

struct ExampleSource::Setup {
  std::vector<ReadSpecifier> tables;
  MinibatchSizes sizes;
  int buffer_size;
  int frame_shift;
  uint64_t seed;
  Filter keep;

  void RequireSecondReading(std::string_view purpose) const {
    const auto stream = std::ranges::find_if(tables, IsStream);
    if (stream == tables.end()) return;
    Fail("cannot read {} again {}; give a file, or the command as 'ark:command |'",
         stream->name.source == "-" ? "standard input" : stream->name.source, purpose);
  }
};

class ExampleSource::Pass {
 public:
  struct Item {
    Minibatch minibatch;
    // Of all that had been read when it was complete.
    uint64_t hash = 0;
  };

  Pass(const Setup& setup, int64_t number, int buffer_size)
      : setup_(setup),
        tables_(setup.tables),
        buffer_(buffer_size, Random(setup.seed, "examples").Fork(number)),
        queues_(setup.sizes, true),
        ahead_(
            [this](Item& item) {
              item.minibatch = Gather();
              item.hash = hash_;
              return !item.minibatch.empty();
            },
            kMinibatchesAhead) {
    if (number > 0 && buffer_size != 1) {
      Random(setup.seed, "example tables").Fork(number).Shuffle(std::span(tables_));
    }
  }

  bool Next(Item& item) { return ahead_.Next(item); }
  // These two are for after the end.
  int64_t held_out() const { return held_out_; }
  uint64_t hash() const { return hash_; }

 private:
  // Null at the end.
  Example* Read() {
    while (!reader_ || !reader_->Next()) {
      reader_.reset();
      if (tables_opened_ == tables_.size()) return nullptr;
      reader_.emplace(tables_[tables_opened_++], ReadExample);
    }
    hash_ = HashExample(reader_->value(), hash_);
    return &reader_->value();
  }

  // Empty at the end.
  Minibatch Gather() {
    Minibatch minibatch;
    while (minibatch.empty()) {
      Example* const example = buffer_.full() ? nullptr : Read();
      if (example == nullptr) {
        if (buffer_.empty()) return queues_.TakeRest();
        minibatch = queues_.Add(buffer_.Take());
      } else if (setup_.keep && !setup_.keep(*example)) {
        held_out_ += SequencesOf(*example);
      } else {
        ShiftFrames(*example, setup_.frame_shift);
        IsMerged(*example) ? minibatch.push_back(std::move(*example))
                           : buffer_.Add(std::move(*example));
      }
    }
    return minibatch;
  }

  const Setup& setup_;
  std::vector<ReadSpecifier> tables_;
  size_t tables_opened_ = 0;
  std::optional<TableReader<Example>> reader_;
  ShuffleBuffer buffer_;
  ShapeQueues queues_;
  uint64_t hash_ = 0;
  int64_t held_out_ = 0;
  ReadAhead<Item> ahead_;
};

ExampleSource::ExampleSource(const std::vector<std::string>& tables,
                             const ExampleSourceOptions& options, uint64_t seed, Filter keep) {
  std::vector<ReadSpecifier> specifiers;
  for (const std::string& table : tables) {
    ReadSpecifier& specifier = specifiers.emplace_back(ReadSpecifier::Parse(table));
    specifier.background = false;  // The pass itself reads ahead.
    // A misspelt name is better found now than when its turn comes.
    const std::string& source = specifier.name.source;
    if (!source.ends_with('|') && !IsStream(specifier)) File::OpenForReading(source);
  }
  setup_ = std::make_unique<Setup>(
      Setup{std::move(specifiers), MinibatchSizes(options.minibatch_size), options.buffer_size,
            options.frame_shift, seed, std::move(keep)});
}

ExampleSource::~ExampleSource() = default;

bool ExampleSource::Next(Minibatch& minibatch) {
  if (!reading_) {
    if (std::exchange(opened_, true)) setup_->RequireSecondReading("for another pass");
    reading_ = std::make_unique<Pass>(*setup_, place_.pass, setup_->buffer_size);
  }
  Pass::Item item;
  if (!reading_->Next(item)) {
    reading_.reset();
    place_ = {place_.pass + 1, 0, CanReadAgain() ? 0 : place_.hash};
    return false;
  }
  minibatch = std::move(item.minibatch);
  ++place_.minibatches;
  place_.hash = HashBytes(minibatch[0].key.data(), minibatch[0].key.size(), item.hash);
  return true;
}

bool ExampleSource::CanReadAgain() const { return std::ranges::none_of(setup_->tables, IsStream); }

PassSummary ExampleSource::Summarize() const {
  setup_->RequireSecondReading("after counting its examples");
  PassSummary summary;
  Pass pass(*setup_, 0, 1);
  for (Pass::Item item; pass.Next(item); ++summary.minibatches) {
    summary.examples += std::ssize(item.minibatch) * SequencesOf(item.minibatch[0]);
  }
  summary.held_out = pass.held_out();
  summary.hash = pass.hash();
  return summary;
}

std::string ExampleSource::Cursor() const {
  return fmt::format("{} {} {}", place_.pass, place_.minibatches, place_.hash);
}

void ExampleSource::Seek(const std::string& cursor) {
  std::vector<std::string_view> words = Split(cursor);
  words.resize(3);
  const int64_t pass = ParseNumber<int64_t>(words[0]).value_or(-1);
  const int64_t minibatches = ParseNumber<int64_t>(words[1]).value_or(-1);
  const std::optional<uint64_t> hash = ParseNumber<uint64_t>(words[2]);
  if (pass < 0 || minibatches < 0 || !hash) {
    Fail("expected a place among examples, found {}", Excerpt(cursor));
  }
  reading_.reset();
  place_ = {pass};
  if (pass > 0 && !CanReadAgain()) {
    place_ = {};
    for (Minibatch skipped; Next(skipped);) continue;
  }
  for (Minibatch skipped; place_.minibatches < minibatches;) {
    const int64_t found = place_.minibatches;
    if (!Next(skipped)) {
      Fail("the examples have changed: expected at least {} minibatches, found {}", minibatches,
           found);
    }
  }
  if (place_.hash != *hash) {
    Fail("the examples have changed: they are not those read before");
  }
}

}  // namespace hone::kaldi
