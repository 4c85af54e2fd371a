#include "kaldi/example_tools.h"

#include <deque>
#include <filesystem>
#include <set>

#include "base/log.h"
#include "base/parse_number.h"
#include "io/archive_writer.h"
#include "io/table_reader.h"
#include "kaldi/example_edit.h"
#include "kaldi/example_merge.h"
#include "kaldi/example_queues.h"

namespace hone::kaldi {
namespace {

ReadSpecifier InBackground(const std::string& in) {
  ReadSpecifier specifier = ReadSpecifier::Parse(in);
  specifier.background = true;
  return specifier;
}

// One table to read, and those to write.
class Transfer {
 public:
  Transfer(const std::string& in, const std::vector<std::string>& outs)
      : in_(InBackground(in)), writers_(OpenWriters(outs)), reader_(in_, ReadExample) {}

  // Null at the end.
  Example* Read() {
    if (!reader_.Next()) return nullptr;
    ++read_;
    return &reader_.value();
  }

  void Write(const Example& example, size_t table = 0) {
    writers_[table].Write(example.key, [&](KaldiWriter& writer) { WriteExample(writer, example); });
    ++written_;
  }

  void Commit() {
    if (written_ == 0)
      Fail("{}: read {} examples, and found none to write", in_.name.source, read_);
    for (ArchiveWriter& writer : writers_) writer.Commit();
  }

  int64_t read() const { return read_; }
  int64_t written() const { return written_; }

 private:
  std::deque<ArchiveWriter> OpenWriters(const std::vector<std::string>& outs) const {
    std::deque<ArchiveWriter> writers;
    std::set<std::filesystem::path> files;
    for (const std::string& out : outs) {
      const WriteSpecifier specifier = WriteSpecifier::Parse(out);
      for (const std::string& file : {specifier.archive, specifier.script}) {
        // The script of `scp:` is only read, and one socket may serve as both standard streams.
        if (specifier.archive.empty() || file.empty() || file.starts_with('|')) continue;
        if (file != "-" || in_.name.source != "-") CheckNotAnInput(file, {&in_.name.source, 1});
        if (!files.insert(std::filesystem::absolute(file).lexically_normal()).second) {
          FailUsage("expected each output once, found {} again", file);
        }
      }
      writers.emplace_back(specifier);
    }
    return writers;
  }

  ReadSpecifier in_;
  std::deque<ArchiveWriter> writers_;
  TableReader<Example> reader_;
  int64_t read_ = 0;
  int64_t written_ = 0;
};

class Editor {
 public:
  Editor(const CopyOptions& options, Random random)
      : options_(options),
        random_(random),
        selection_{ParseNumber<int>(options.frame), options.left_context, options.right_context} {
    if (!options.frame.empty() && options.frame != "random" && !selection_.frame) {
      FailUsage("--frame: expected a number or 'random', found {}", Excerpt(options.frame));
    }
    if (!options.weights.empty()) {
      weights_.emplace(options.weights, +[](KaldiReader& reader) { return reader.Real(); });
    }
    if (!options.outputs.empty()) outputs_.emplace(options.outputs, ReadWord);
  }

  // False if the example lacks the chosen frame.
  bool Apply(Example& example) {
    if (options_.frame == "random") {
      const auto [first, last] = OutputFramesOf(example);
      selection_.frame = first + random_.Below(last - first + 1);
    }
    const bool selects =
        selection_.frame || selection_.left_context >= 0 || selection_.right_context >= 0;
    if (selects && !SelectFrames(example, selection_)) return false;
    ShiftFrames(example, options_.frame_shift);
    if (weights_) ScaleOutput(example, Require(*weights_, options_.weights, example.key));
    if (outputs_) RenameOutput(example, Require(*outputs_, options_.outputs, example.key));
    return true;
  }

 private:
  template <class Value>
  static Value Require(TableLookup<Value>& table, const std::string& name, const std::string& key) {
    const Value* value = table.Find(key);
    if (value == nullptr) Fail("{}: expected an entry for the example {}, found none", name, key);
    return *value;
  }

  const CopyOptions& options_;
  Random random_;
  FrameSelection selection_;
  std::optional<TableLookup<double>> weights_;
  std::optional<TableLookup<std::string>> outputs_;
};

void AddSrand(OptionSet& options, std::optional<int64_t>* srand) {
  options.Add("srand", srand, "Kaldi's name for --seed");
}

}  // namespace

void CopyOptions::Register(OptionSet& options) {
  options.Add("random", &random, "Send each example to a random output, not to each in turn");
  AddSrand(options, &srand);
  options.Add("frame-shift", &frame_shift, -kLargestFrameShift, kLargestFrameShift,
              "Add this to the times, except the i-vector's; an output with a lattice moves by the "
              "nearest multiple of its step");
  options.Add("weights", &weights, "Table of a factor for each example's node `output`");
  options.Add("outputs", &outputs, "Table of a new name for each example's node `output`");
  options.Section("Plain examples only");
  options.Add("frame", &frame, "Keep one output frame: its time, or `random`");
  options.Add("left-context", &left_context, -1, INT32_MAX,
              "Most input frames to keep before the output; -1 keeps all");
  options.Add("right-context", &right_context, -1, INT32_MAX,
              "Most input frames to keep after the output; -1 keeps all");
}

void ShuffleOptions::Register(OptionSet& options) {
  options.Add("buffer-size", &buffer_size, 0, INT32_MAX,
              "Examples held in memory; 0 holds all, for a full shuffle");
  AddSrand(options, &srand);
}

void MergeOptions::Register(OptionSet& options) {
  options.Add("minibatch-size", &minibatch_size,
              "Sizes such as 64, 32,16, 1:64, or by length 300=32/150=64; by default 64 with "
              "lattices and 256 without");
  options.Add("compress", &compress, "Compress the merged features");
  options.Add("discard-partial-minibatches", &discard_partial_minibatches,
              "Drop what is left when no allowed size fits, as Kaldi does");
  options.Add("measure-output-frames", &measure_output_frames, "Without effect, as in Kaldi");
}

void CopyExamples(const std::string& in, const std::vector<std::string>& outs,
                  const CopyOptions& options, uint64_t seed) {
  seed = options.srand.value_or(seed);
  Editor editor(options, Random(seed, "frame of an example"));
  Random random(seed, "output of an example");
  Transfer transfer(in, outs);
  while (Example* example = transfer.Read()) {
    if (!editor.Apply(*example)) continue;
    transfer.Write(*example,
                   options.random ? random.Below(outs.size()) : transfer.written() % outs.size());
  }
  transfer.Commit();
  Log("Read {} examples, wrote {}", transfer.read(), transfer.written());
}

void ShuffleExamples(const std::string& in, const std::string& out, const ShuffleOptions& options,
                     uint64_t seed) {
  ShuffleBuffer buffer(options.buffer_size, Random(options.srand.value_or(seed), "egs-shuffle"));
  Transfer transfer(in, {out});
  while (Example* example = transfer.Read()) {
    buffer.Add(std::move(*example));
    if (buffer.full()) transfer.Write(buffer.Take());
  }
  while (!buffer.empty()) transfer.Write(buffer.Take());
  transfer.Commit();
  Log("Shuffled {} examples", transfer.written());
}

void MergeExamples(const std::string& in, const std::string& out, const MergeOptions& options) {
  if (options.measure_output_frames) Warn("--measure-output-frames has no effect");
  std::optional<MinibatchSizes> sizes;
  if (options.minibatch_size) sizes.emplace(*options.minibatch_size);
  Transfer transfer(in, {out});
  Example* example = transfer.Read();
  if (!sizes) sizes.emplace(example != nullptr && example->supervision.empty() ? "256" : "64");
  ShapeQueues queues(*sizes, !options.discard_partial_minibatches);
  int64_t merged_examples = 0;
  const auto write = [&](const Minibatch& minibatch) {
    if (minibatch.empty()) return false;
    Example merged = Merge(minibatch, options.compress);
    merged.key = MergedKey(transfer.written(), minibatch.size());
    transfer.Write(merged);
    merged_examples += minibatch.size();
    return true;
  };
  for (; example != nullptr; example = transfer.Read()) write(queues.Add(std::move(*example)));
  while (write(queues.TakeRest())) {
  }
  transfer.Commit();
  Log("Merged {} examples into {} minibatches, and discarded {}", merged_examples,
      transfer.written(), transfer.read() - merged_examples);
}

}  // namespace hone::kaldi
