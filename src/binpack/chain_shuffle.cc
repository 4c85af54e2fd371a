#include "binpack/chain_shuffle.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "base/machine.h"
#include "base/progress.h"
#include "base/threads.h"
#include "binpack/chain_batch.h"
#include "binpack/chain_files.h"
#include "binpack/chunk.h"
#include "binpack/shuffled_runs.h"
#include "binpack/writer.h"
#include "io/gzip_writer.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kLeastMemory = 16 * kMiB;
constexpr uint64_t kMostMemory = uint64_t{1} << 43;  // A batch's offsets have 44 bits.
// Code, libraries, and the buffers of the input, the output and the temporary file.
constexpr uint64_t kProgramBytes = 10 * kMiB + kMiB / 4;
// Threads get a fixed part of the memory, so that their number does not change the batches.
constexpr uint64_t kThreadsPart = 32;
constexpr uint64_t kBytesPerThread = 128 << 10;

// How --memory is spent.
class Budget {
 public:
  Budget(ByteSize memory, const Output& output)
      : memory_(std::min(memory.bytes, kMostMemory)),
        thread_bytes_(kBytesPerThread + (output.compressed() ? GzipWriter::kBytesPerThread : 0)) {
    if (memory_ < kLeastMemory) {
      FailUsage("--memory: expected at least {}, found {}", FormatValue(ByteSize{kLeastMemory}),
                FormatValue(memory));
    }
  }

  uint64_t data_bytes() const { return memory_ - memory_ / kThreadsPart - kProgramBytes; }
  uint64_t batch_capacity() const { return ChainBatch::CapacityOf(data_bytes()); }
  uint64_t most_threads() const {
    return std::max<uint64_t>(1, memory_ / kThreadsPart / thread_bytes_);
  }
  // The program's own part has room for two pieces.
  int writing_threads() const {
    const uint64_t more = (most_threads() - ThreadCount()) * thread_bytes_ / ChainPiece::kBytes;
    return static_cast<int>(std::min<uint64_t>(ThreadCount(), 2 + more));
  }

  void RequireChunkFits(const std::string& file, uint64_t offset, uint64_t payload) const {
    if (payload <= batch_capacity()) return;
    const uint64_t needed =
        (ChainBatch::MemoryFor(payload) + kProgramBytes) * kThreadsPart / (kThreadsPart - 1);
    Fail("{}, offset {}: a chunk of {} bytes needs --memory={}M or more", file, offset, payload,
         needed / kMiB + 1);
  }

  void RequireRunsFit(const std::string& file, uint64_t runs) const {
    if (runs <= ShuffledRuns::MostRuns(data_bytes())) return;
    Fail("{} is too large for --memory={}; each doubling of the memory allows four times the size",
         file, FormatValue(ByteSize{memory_}));
  }

 private:
  uint64_t memory_;
  uint64_t thread_bytes_;
};

bool OnSameDisk(const std::string& folder, const std::string& other) {
  struct stat first = {};
  struct stat second = {};
  return stat(folder.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev;
}

// Finds from a plain file's chunk headers whatever would stop the work later.
void CheckAhead(const std::string& path, const Budget& budget, const std::string& temp_dir,
                const Output& output) {
  uint64_t bytes = 0;
  uint64_t batches = 1;
  uint64_t filled = 0;
  ForEachChunkLocation(File::OpenForReading(path), [&](ChunkLocation chunk) {
    const uint64_t payload = chunk.size - kChunkHeaderBytes;
    budget.RequireChunkFits(path, chunk.offset, payload);
    bytes += chunk.size;
    filled += payload;
    if (filled > budget.batch_capacity()) {
      ++batches;
      filled = payload;
    }
  });
  output.RequireRoom(bytes);
  if (batches == 1) return;
  budget.RequireRunsFit(path, batches);
  const bool shared = !output.compressed() && OnSameDisk(temp_dir, output.folder());
  RequireFreeSpace(temp_dir, ShuffledRuns::DiskSpaceFor(bytes) + (shared ? bytes : 0),
                   std::string(shared ? output.name() + " and " : "") +
                       "a temporary copy of the input (see --temp-dir)");
}

}  // namespace

void ChainShuffleOptions::Register(OptionSet& options) {
  memory.bytes = std::max(kLeastMemory, FitToMemory(memory.bytes, 2));
  options.Add("memory", &memory, "Most memory that the process takes; at least 16M");
  options.Add("temp-dir", &temp_dir,
              "Folder for a temporary copy of an input that does not fit in memory; by default "
              "that of OUT, or $TMPDIR if OUT is a pipe");
}

ChainShuffleSummary ShuffleChains(const std::string& input_name, const ChainShuffleOptions& options,
                                  uint64_t seed, Output& output) {
  RequireNameFor(Format::kBinpack, output);
  const Budget budget(options.memory, output);
  if (static_cast<uint64_t>(ThreadCount()) > budget.most_threads()) {
    SetThreadCount(static_cast<int>(budget.most_threads()));
  }
  const std::string temp_dir = options.temp_dir.empty() ? output.ScratchFolder() : options.temp_dir;
  ShuffledRuns runs(temp_dir, budget.writing_threads());
  std::optional<Input> input(std::in_place, input_name);
  if (input->size()) CheckAhead(input_name, budget, temp_dir, output);

  const Random random(seed, "shuffle-batch");
  std::optional<ChainBatch> batch(std::in_place, *input, budget.data_bytes());
  Progress progress("bytes", static_cast<double>(input->size().value_or(0)));
  uint64_t chains = 0;
  while (const std::optional<uint32_t> payload = batch->next_payload()) {
    budget.RequireChunkFits(input->name(), input->offset() - kChunkHeaderBytes, *payload);
    budget.RequireRunsFit(input->name(), runs.count() + 1);
    batch->Fill(random.Fork(runs.count()), progress);
    chains += batch->chains();
    if (runs.count() > 0 || batch->next_payload()) runs.Add(*batch);
  }
  if (batch->chains() == 0) Fail("{}: expected entries, found only empty chunks", input->name());

  output.Reserve(input->offset());
  Progress writing("bytes", static_cast<double>(input->offset()));
  const auto write = [&](std::span<const uint8_t> payload) {
    WriteChunk(output, payload);
    writing.Update(static_cast<double>(output.offset()), "writing");
  };
  const PieceSink sink = {write, output.compressed() ? 1 : budget.writing_threads()};
  if (runs.count() == 0) {
    batch->Write(sink);
  } else {
    // Their memory goes to the merge.
    batch.reset();
    input.reset();
    runs.Merge(budget.data_bytes(), Random(seed, "shuffle-merge"), sink);
  }
  return {chains, runs.count()};
}

}  // namespace hone::binpack
