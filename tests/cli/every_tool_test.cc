// Puts a working command of each tool through the faults of disks, pipes and
// memory.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "base/format.h"
#include "base/text.h"
#include "cli/every_input.h"

namespace hone::testing {
namespace {

namespace fs = std::filesystem;

// What the last argument is. A report goes to standard output.
enum Sink { kReport, kFile, kFolder, kLog };

struct Use {
  std::string tool;
  std::string options;
  // With $IN for the input and $OUT for the output.
  std::string arguments;
  std::string input;
  Sink sink;

  bool trains() const { return tool.find("-train") != std::string::npos; }
  bool trains_on_table() const { return trains() && arguments.find("ark:") != std::string::npos; }
};

const std::string kCpu = "--use-gpu=no ";
const std::string kStep = kCpu + "--steps=1 ";
const std::string kBatch = kStep + "--batch-size=2 --validation-fraction=0 ";
// The mock cannot keep its notes in that folder.
const std::string kEngine =
    R"(--engine='cd /proc; trap "" XFSZ; "$MOCK" none 2>/dev/null' --depth=1 --random-plies=0 )";

// The inputs are those of every_input.sh.
const std::vector<Use> kUses = {
    {"binpack-convert", "--overwrite --to=plain", "$IN $OUT", "games.binpack", kFile},
    {"binpack-filter", "--overwrite --filter=none --remove-duplicates", "$IN $OUT", "games.binpack",
     kFile},
    {"binpack-info", "", "$IN", "games.binpack", kReport},
    {"binpack-merge", "--overwrite", "$IN $OUT", "games.binpack", kFile},
    {"binpack-selfplay", kEngine + "--overwrite --games=1", "$OUT", "", kFile},
    {"binpack-shuffle", "--overwrite", "$IN $OUT", "games.binpack", kFile},
    {"binpack-split", "--overwrite --games=1", "$IN /dev/null $OUT", "games.binpack", kFile},
    {"commentary-generate", kCpu + "--overwrite", "commentary.model $IN $OUT", "comments.pgn",
     kFile},
    {"commentary-generate", kCpu + "--moves=e4", "$IN", "commentary.model", kReport},
    {"commentary-prepare", "--overwrite --word-list=words.txt --vocabulary-type=bpe", "$IN $OUT",
     "comments.pgn", kFolder},
    {"egs-copy", "", "ark:$IN ark:$OUT", "frames.egs", kFile},
    {"egs-merge", "", "ark:$IN ark:$OUT", "frames.egs", kFile},
    {"egs-shuffle", "", "ark:$IN ark:$OUT", "lattices.degs", kFile},
    {"engine-match", kEngine + "--games=2", "", "", kReport},
    {"games-convert", "--overwrite", "$IN $OUT", "games.pgn", kFolder},
    {"kge-evaluate", kCpu, "$IN", "graph.model", kReport},
    {"kge-export", "--overwrite --format=tsv", "$IN $OUT", "graph.model", kFile},
    {"kge-predict", kCpu, "$IN e1 r1 _", "graph.model", kReport},
    {"kge-prepare", "--overwrite", "$IN $OUT", "graph.tsv", kFile},
    {"kge-train-kvsall", kStep + "--dimension=4", "$IN $OUT", "graph.tsv", kFile},
    {"log-scalars", "--step=1", "$OUT elo=1", "", kLog},
    {"model-average", "--overwrite", "$IN $OUT", "nnue.model", kFile},
    {"model-info", "", "$IN", "speech.mdl", kReport},
    {"nnet-compute", kCpu, "speech.mdl ark:$IN ark:$OUT", "features.ark", kFile},
    {"nnet-evaluate", kCpu, "$IN games.pgn", "policy.model", kReport},
    {"nnet-evaluate-discriminative", kCpu, "speech.mdl ark:$IN", "lattices.degs", kReport},
    {"nnet-init", "--width=16", "$OUT", "", kFile},
    {"nnet-train", kBatch + "--filter=none --shuffle-size=1e4", "nnue.model $IN $OUT",
     "games.binpack", kFile},
    {"nnet-train", kBatch, "policy.model $IN $OUT", "games.pgn", kFile},
    {"nnet-train", kStep, "speech.mdl ark:$IN $OUT", "frames.egs", kFile},
    {"nnet-train", kStep + "--batch-size=2", "$IN comments $OUT", "commentary.model", kFile},
    {"nnet-train-discriminative", kStep, "speech.mdl ark:$IN $OUT", "lattices.degs", kFile},
    {"nnue-eval", "--overwrite", "nnue.model $IN $OUT", "fens.txt", kFile},
    {"nnue-eval", "", "$IN fens.txt", "nnue.model", kReport},
    {"nnue-export", "", "$IN $OUT", "nnue.model", kFile},
    {"nnue-import", "--width=16", "$IN $OUT", "net.bin", kFile},
    {"policy-export", "--overwrite", "$IN $OUT", "policy.model", kFile},
    {"policy-predict", kCpu, "$IN e4", "policy.model", kReport},
};

// `in` and `out` are shell words, and `in` is the tool's usual input if it is
// empty.
std::string Command(const Use& use, const std::string& out = "out", const std::string& in = "",
                    const std::string& options = "") {
  std::string arguments = use.arguments;
  for (const auto& [name, word] : {std::pair("$IN", in.empty() ? use.input : in), {"$OUT", out}}) {
    const size_t at = arguments.find(name);
    if (at != std::string::npos) arguments.replace(at, std::string_view(name).size(), word);
  }
  return fmt::format("MOCK={} timeout 60 {} --print-args=false --num-threads=2 {} {} -- {}",
                     ShellQuote(fs::absolute("tests/cli/mock_engine.sh").string()), use.tool,
                     use.options, options, arguments);
}

// As SIGKILL would, ends whatever this thread starts when it gives a written
// file its name.
bool KillAtPublishing() {
  std::vector<sock_filter> rules = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t call : {SYS_linkat, SYS_rename, SYS_renameat, SYS_renameat2}) {
    rules.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    rules.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
  }
  rules.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program = {static_cast<uint16_t>(rules.size()), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

class EveryToolTest : public EveryInputTest {
 protected:
  // The folder holds only the inputs each time.
  void ForEach(const std::set<Sink>& sinks, FunctionRef<void(const Use&)> check) const {
    const std::vector<std::string> inputs = dir_.List();
    for (const Use& use : kUses) {
      if (!sinks.contains(use.sink)) continue;
      check(use);
      for (const std::string& name : dir_.List()) {
        if (!std::ranges::binary_search(inputs, name)) fs::remove_all(dir_ / name);
      }
    }
  }

  // Without empty ones, which a log may leave.
  std::map<std::string, std::string> Files() const {
    std::map<std::string, std::string> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(dir_.path())) {
      const std::string path = entry.path();
      if (entry.is_regular_file() && entry.file_size() > 0) files[path] = ReadFile(path);
    }
    return files;
  }

  void ExpectError(const std::string& command, std::string_view message) const {
    const auto before = Files();
    const Outcome outcome = Shell(dir_, command);
    const size_t error = outcome.err.find("ERROR (");
    EXPECT_TRUE(outcome.status == 255 && outcome.err.find(message, error) != std::string::npos)
        << command << "\nstatus " << outcome.status << ", expected " << message << "\n"
        << outcome.err;
    EXPECT_TRUE(Files() == before) << command;
  }

  void ExpectSuccess(const std::string& command) const {
    const Outcome outcome = Shell(dir_, command);
    EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
  }
};

const std::set<Sink> kAll = {kReport, kFile, kFolder, kLog};

TEST(EveryTool, IsInTheTable) {
  for (const fs::directory_entry& source : fs::directory_iterator("tools")) {
    EXPECT_GT(std::ranges::count(kUses, source.path().stem().string(), &Use::tool), 0) << source;
  }
}

TEST_F(EveryToolTest, TakesOddNamesAndClosedStreams) {
  ForEach(kAll, [&](const Use& use) {
    const std::string in = ShellQuote("-a b's " + use.input);
    if (!use.input.empty()) ShellOk(dir_, fmt::format("cp -- {} {}", use.input, in));
    ExpectSuccess(Command(use, "'--o ut'", in));
    if (use.sink == kReport) return ExpectError(Command(use) + " >&-", "standard output");
    ExpectSuccess(Command(use) + " <&- 2>&- && test -e './--o ut'");
    if (use.sink != kLog) ExpectSuccess("diff -r out './--o ut'");
  });
}

TEST_F(EveryToolTest, KeepsTheOldOutputOnAFullDisk) {
  ForEach({kFile, kFolder, kLog}, [&](const Use& use) {
    ExpectSuccess(Command(use));
    ExpectError("(ulimit -f 0; " + Command(use) + ") 2>&1 | cat >&2", "File too large");
    if (use.sink == kFile) ExpectError(Command(use, "/dev/full"), "/dev/full");
  });
  ForEach({kReport}, [&](const Use& use) {
    ExpectError(Command(use) + " >/dev/full", "cannot write standard output");
  });
}

TEST_F(EveryToolTest, ReportsAClosedPipe) {
  ForEach({kReport, kFile}, [&](const Use& use) {
    const bool refuses_overwrite = use.tool == "nnue-eval" && use.sink == kFile;
    if (refuses_overwrite) return;
    ExpectError("mkfifo pipe; exec 3<>pipe >pipe 3<&-; " + Command(use, "-"),
                "cannot write standard output: Broken pipe");
  });
}

// Some tools read their input twice.
TEST_F(EveryToolTest, MakesTheSameOfAPipe) {
  ForEach({kFile, kFolder}, [&](const Use& use) {
    if (use.input.empty()) return;
    ExpectSuccess(Command(use));
    for (const std::string in : {"-", "/dev/stdin"}) {
      const std::string piped = fmt::format("cat {} | {}", use.input, Command(use, "piped", in));
      if (use.trains_on_table()) {
        EXPECT_TRUE(Shell(dir_, piped).Logged("can be read only once")) << piped;
      } else {
        ExpectSuccess(piped + " && diff -r out piped");
      }
    }
  });
}

TEST_F(EveryToolTest, ReportsAFailingCommand) {
  ForEach(kAll, [&](const Use& use) {
    if (use.sink == kFile) {
      ExpectError(Command(use, "'| cat >/dev/null; exit 3'"), "failed with status 3");
    }
    if (use.input.empty()) return;
    for (const char* start : {"cat", "head -c 20"}) {
      const std::string in = fmt::format("'{} {}; exit 3 |'", start, use.input);
      ExpectError(Command(use, "out", in), "failed with status 3");
    }
  });
}

TEST_F(EveryToolTest, KeepsTheOldOutputWhenKilled) {
  ForEach({kFile, kFolder}, [&](const Use& use) {
    ExpectSuccess(Command(use));
    const auto before = Files();
    std::optional<Outcome> killed;
    std::thread([&] {
      if (KillAtPublishing()) killed = Shell(dir_, "ulimit -c 0; " + Command(use) + "; exit $?");
    }).join();
    SKIP_UNLESS(killed, "seccomp");
    EXPECT_EQ(killed->status, 128 + SIGSYS) << use.tool << killed->err;
    EXPECT_TRUE(Files() == before) << use.tool;
    ExpectSuccess(Command(use));
  });
}

// Not even root can write to /proc.
TEST_F(EveryToolTest, ReportsAPathThatCannotBeWritten) {
  ForEach({kFile, kFolder, kLog}, [&](const Use& use) {
    const std::string endless = use.trains() ? "--steps=1e12 " : "";
    const std::string missing = use.sink == kFile ? "missing/out" : "fens.txt/out";
    for (const std::string& out : {missing, std::string("/proc/out"), std::string(300, 'x')}) {
      ExpectError(Command(use, out, "", endless), "cannot create");
    }
    if (!use.trains()) return;
    for (const char* option : {"--log-dir=/proc/log", "--checkpoint-dir=/proc/checkpoints"}) {
      ExpectError(Command(use, "out", "", endless + option), "cannot create");
    }
  });
}

TEST_F(EveryToolTest, NeverReplacesAnInput) {
  ForEach({kFile, kFolder}, [&](const Use& use) {
    if (use.input.empty()) return;
    fs::create_symlink(use.sink == kFile ? use.input : ".", dir_ / "link");
    ExpectError(Command(use, "link"), use.trains_on_table() ? "is not a model" : "an input");
  });
}

TEST_F(EveryToolTest, WorksOrSaysThatMemoryIsShort) {
  if (Shell(dir_, "ulimit -v 1000000; binpack-info --version").status != 0) {
    GTEST_SKIP() << "a sanitizer needs all of the address space";
  }
  ForEach(kAll, [&](const Use& use) {
    for (const int megabytes : {64, 144}) {
      // A program that cannot even be loaded has no say.
      const std::string command = fmt::format("ulimit -v {}; {} --version || exit 0; {}",
                                              megabytes << 10, use.tool, Command(use));
      const Outcome outcome = Shell(dir_, command);
      EXPECT_TRUE(outcome.status == 0 || (outcome.status == 255 && outcome.Logged("memory")))
          << command << "\nstatus " << outcome.status << "\n"
          << outcome.err;
    }
  });
}

}  // namespace
}  // namespace hone::testing
