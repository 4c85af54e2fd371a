#include "kaldi/example_source.h"

#include <filesystem>
#include <optional>

#include "base/hash.h"
#include "base/options.h"
#include "base/parse_count.h"
#include "io/read_ahead.h"
#include "io/reread_file.h"
#include "io/table_reader.h"
#include "kaldi/example_edit.h"
#include "kaldi/example_queues.h"

namespace hone::kaldi {
namespace {

// Minibatches of several shapes fill up at about the same time, so they come in bursts.
constexpr size_t kMinibatchesAhead = 4;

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
  // It has no end.
  Leg leg;
  int buffer_size;
  int frame_shift;
  uint64_t seed;
  Filter keep;
  std::vector<FileStamp> stamps;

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

  Pass(const Setup& setup, int64_t number, int buffer_size, std::vector<Leg> legs = {})
      : setup_(setup),
        tables_(setup.tables),
        legs_(std::move(legs)),
        buffer_(buffer_size, Random(setup.seed, "examples").Fork(number)),
        queues_(MinibatchSizes(setup.leg.sizes), true),
        ahead_(
            [this](Item& item) {
              item.minibatch = Gather();
              item.hash = hash_;
              return !item.minibatch.empty();
            },
            kMinibatchesAhead) {
    legs_.push_back(setup.leg);
    if (number > 0 && buffer_size != 1) {
      Random(setup.seed, "example tables").Fork(number).Shuffle(std::span(tables_));
    }
  }

  bool Next(Item& item) { return ahead_.Next(item); }
  // These three are for after the end.
  int64_t held_out() const { return held_out_; }
  uint64_t hash() const { return hash_; }
  uint64_t unordered_hash() const { return unordered_hash_; }

 private:
  // Null at the end.
  Example* Read() {
    while (!reader_ || !reader_->Next()) {
      if (tables_opened_ == (reader_ ? tables_.size() : 0)) RequireSameFiles();
      reader_.reset();
      if (tables_opened_ == tables_.size()) return nullptr;
      reader_.emplace(tables_[tables_opened_++], ReadExample);
    }
    const uint64_t hash = HashOf(reader_->value());
    hash_ = HashBytes(&hash, sizeof hash, hash_);
    unordered_hash_ += hash;
    return &reader_->value();
  }

  // As a pass begins and as it ends.
  void RequireSameFiles() const {
    for (const FileStamp& stamp : setup_.stamps) stamp.RequireUnchanged();
  }

  void BeginMinibatch() {
    if (legs_begun_ == 0 || minibatches_ == legs_[legs_begun_ - 1].end) {
      const Leg& leg = legs_[legs_begun_++];
      queues_.SetSizes(MinibatchSizes(leg.sizes, leg.ranks));
      ranks_ = leg.ranks;
    }
    ++minibatches_;
  }

  // Empty at the end.
  Minibatch Gather() {
    BeginMinibatch();
    Minibatch minibatch;
    while (minibatch.empty()) {
      if (std::ssize(merged_) >= ranks_) return TakeFirst(merged_, ranks_);
      Example* const example = buffer_.full() ? nullptr : Read();
      if (example == nullptr) {
        if (buffer_.empty())
          return merged_.empty() ? queues_.TakeRest() : std::exchange(merged_, {});
        minibatch = queues_.Add(buffer_.Take());
      } else if (setup_.keep && !setup_.keep(*example)) {
        held_out_ += SequencesOf(*example);
      } else {
        ShiftFrames(*example, setup_.frame_shift);
        IsMerged(*example) ? merged_.push_back(std::move(*example))
                           : buffer_.Add(std::move(*example));
      }
    }
    return minibatch;
  }

  const Setup& setup_;
  std::vector<ReadSpecifier> tables_;
  size_t tables_opened_ = 0;
  std::vector<Leg> legs_;
  size_t legs_begun_ = 0;
  int64_t minibatches_ = 0;
  int ranks_ = 1;
  std::optional<TableReader<Example>> reader_;
  ShuffleBuffer buffer_;
  ShapeQueues queues_;
  Minibatch merged_;
  uint64_t hash_ = 0;
  uint64_t unordered_hash_ = 0;
  int64_t held_out_ = 0;
  ReadAhead<Item> ahead_;
};

ExampleSource::ExampleSource(const std::vector<std::string>& tables,
                             const ExampleSourceOptions& options, uint64_t seed, Filter keep) {
  std::vector<ReadSpecifier> specifiers;
  std::vector<FileStamp> stamps;
  for (const std::string& table : tables) {
    ReadSpecifier& specifier = specifiers.emplace_back(ReadSpecifier::Parse(table));
    specifier.background = false;  // The pass itself reads ahead.
    // A misspelt name is better found now than when its turn comes.
    const std::string& source = specifier.name.source;
    if (!source.ends_with('|') && !IsStream(specifier)) File::OpenForReading(source);
    stamps.emplace_back(source);
  }
  const MinibatchSizes checked(options.minibatch_size);
  Leg leg = {INT64_MAX, options.ranks, options.minibatch_size};
  std::erase_if(leg.sizes, IsSpace);
  setup_ =
      std::make_unique<Setup>(Setup{std::move(specifiers), std::move(leg), options.buffer_size,
                                    options.frame_shift, seed, std::move(keep), std::move(stamps)});
}

ExampleSource::~ExampleSource() = default;

bool ExampleSource::Next(Minibatch& minibatch) {
  if (!reading_) {
    if (std::exchange(opened_, true)) setup_->RequireSecondReading("for another pass");
    reading_ = std::make_unique<Pass>(*setup_, place_.pass, setup_->buffer_size, place_.legs);
  }
  Pass::Item item;
  if (!reading_->Next(item)) {
    place_ = {place_.pass + 1, 0, CanReadAgain() ? 0 : reading_->hash()};
    reading_.reset();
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
    summary.examples += SequencesOf(item.minibatch);
    summary.shares += std::min<int64_t>(std::ssize(item.minibatch), setup_->leg.ranks);
  }
  summary.held_out = pass.held_out();
  summary.hash = pass.hash();
  summary.unordered_hash = pass.unordered_hash();
  return summary;
}

std::string ExampleSource::Cursor() const {
  std::string cursor = fmt::format("{} {} {}", place_.pass, place_.minibatches, place_.hash);
  int64_t covered = 0;
  const auto add = [&](const Leg& leg) {
    const int64_t end = std::min(leg.end, place_.minibatches);
    if (end > covered) cursor += fmt::format(" {} {} {}", end, leg.ranks, leg.sizes);
    covered = end;
  };
  std::ranges::for_each(place_.legs, add);
  add(setup_->leg);
  return cursor;
}

ExampleSource::Place ExampleSource::ParseCursor(const std::string& cursor) {
  const std::vector<std::string_view> words = Split(cursor);
  const auto require = [&](bool condition) {
    if (!condition) Fail("expected a place among examples, found {}", Excerpt(cursor));
  };
  const auto number = [&]<class Number>(size_t word, Number least) {
    const std::optional<Number> value = ParseNumber<Number>(words[word]);
    require(value && *value >= least);
    return *value;
  };
  require(!words.empty() && words.size() % 3 == 0 && ParseCount(words[0]));
  Place place = {number(0, int64_t{0}), number(1, int64_t{0}), number(2, uint64_t{0})};
  int64_t end = 0;
  for (size_t word = 3; word < words.size(); word += 3) {
    require(end < place.minibatches);
    end = number(word, end + 1);
    place.legs.push_back({end, number(word + 1, 1), std::string(words[word + 2])});
  }
  require(end == place.minibatches);
  return place;
}

void ExampleSource::Seek(const std::string& cursor) {
  auto [pass, minibatches, hash, legs] = ParseCursor(cursor);
  if (!legs.empty() && legs.back().ranks == setup_->leg.ranks &&
      legs.back().sizes == setup_->leg.sizes) {
    legs.pop_back();
  }
  reading_.reset();
  place_ = {.pass = pass, .legs = std::move(legs)};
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
  if (place_.hash != hash) {
    Fail("the examples have changed: they are not those read before");
  }
}

void ExampleSource::SkipTo(int64_t pass, int64_t minibatches) {
  reading_.reset();
  place_ = {pass};
  for (Minibatch skipped; place_.minibatches < minibatches && Next(skipped);) continue;
}

}  // namespace hone::kaldi
