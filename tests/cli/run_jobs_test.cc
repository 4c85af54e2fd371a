#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "base/threads.h"
#include "support/kill_and_resume.h"

namespace hone::testing {
namespace {

// The tests run in the root of the repository.
std::string InRepository(const char* path) {
  return ShellQuote(std::filesystem::absolute(path).string());
}

class RunJobsTest : public ::testing::Test {
 protected:
  // Slurm and the GPUs are always mocks, whatever the machine has.
  void SetUp() override {
    ShellOk(dir_, "mkdir mock && for name in sbatch squeue scancel; do ln -s " +
                      InRepository("tests/cli/mock_slurm.sh") + " mock/$name; done && ln -s " +
                      InRepository("scripts/run-jobs") + R"( mock/run-jobs
      printf '#!/bin/sh\necho "GPU 0: A"; echo "  MIG 1g"; echo "GPU 1: B"' >mock/nvidia-smi
      chmod +x mock/nvidia-smi)");
  }

  std::string Prefix() const {
    return "env -u CUDA_VISIBLE_DEVICES HONE_GPU_LOCKS=locks PATH=" + ShellQuote(dir_ / "mock") +
           ":\"$PATH\" ";
  }
  Outcome Script(const std::string& script) {
    return Shell(dir_, Prefix() + "bash -ec " + ShellQuote(script));
  }
  Outcome Launch(const std::string& arguments) { return Script("run-jobs " + arguments); }
  std::string Read(const std::string& name) const { return ReadFile(dir_ / name); }
  bool Holds(const std::string& name, const std::string& text) const {
    return std::filesystem::exists(dir_ / name) && Read(name).find(text) != std::string::npos;
  }

  TempDir dir_;
};

class BackendTest : public RunJobsTest, public ::testing::WithParamInterface<std::string> {
 protected:
  std::string Launcher() const { return "run-jobs --backend " + GetParam() + " "; }
};
INSTANTIATE_TEST_SUITE_P(RunJobs, BackendTest, ::testing::Values("local", "slurm"),
                         [](const auto& test) { return test.param; });

TEST_P(BackendTest, QuotesWordsAndWritesLogsAsKaldiDoes) {
  const Outcome outcome = Script(R"(mkdir "it's \"100%\""; cd it*; )" + Launcher() + R"(\
    N=9:10 "a log's/N/N.log" printf '[%s]' aNbN 'two  N' 'say "$N"' '' \| cat '&&' echo '>&2'
    sed -E 's/ at [^,]*/ at DATE/; s/(time.)[0-9]+/\1S/' a*/10/10.log)");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.out,
            "# printf [%s] a10b10 \"two  10\" 'say \"$10\"' \"\" | cat && echo >&2 \n"
            "# Started at DATE\n#\n"
            "[a10b10][two  10][say \"$10\"][]\n"
            "# Accounting: time=S threads=1\n"
            "# Ended (code 0) at DATE, elapsed time S seconds\n");
}

TEST_P(BackendTest, CountsFailuresAndPicksJobsByTheirLogs) {
  const auto run = [&](const std::string& options, const std::string& end) {
    return Script("rm -f ran.*; " + Launcher() + options + " JOB=1:4 JOB.log touch ran.JOB '&&' " +
                  end + " || echo status $?; echo ran.*");
  };
  Outcome outcome = run("", "exit '$((JOB % 2 * 7))'");
  EXPECT_EQ(outcome.out, "status 1\nran.1 ran.2 ran.3 ran.4\n");
  EXPECT_EQ(outcome.err, "run-jobs: 2 / 4 failed, log is in *.log\n");
  EXPECT_TRUE(Holds("3.log", "# Ended (code 7)"));

  ShellOk(dir_, "sed -i /Ended/d 1.log && rm 4.log");
  outcome = run("--pick incomplete", "true");
  EXPECT_EQ(outcome.out, "status 1\nran.1 ran.4\n");
  EXPECT_TRUE(outcome.Logged("1 / 4 failed"));
  EXPECT_EQ(run("--pick=failed", "true").out, "ran.3\n");
  EXPECT_EQ(run("--pick=failed", "true").out, "ran.*\n");
  EXPECT_EQ(Script(Launcher() + "JOB=3 JOB.log false").err,
            "run-jobs: job failed, log is in 3.log\n");
}

TEST_P(BackendTest, AJobThatVanishesFailsDespiteAnOldLog) {
  ASSERT_EQ(Script(Launcher() + "log true").status, 0);
  const Outcome outcome = Script(Launcher() + "log kill -KILL 0");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(outcome.Logged("job failed"));
}

TEST_P(BackendTest, JobsDoNotInheritTheLaunchersRank) {
  const std::string job =
      "log ! printenv OMPI_COMM_WORLD_SIZE '&&' ! printenv SLURM_STEP_NUM_TASKS";
  EXPECT_EQ(Script("OMPI_COMM_WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=2 " + Launcher() + job).status, 0);
}

TEST_P(BackendTest, ASignalEndsTheJobsAfterTheyHaveSaved) {
  WriteFile(dir_ / "trainer",
            "trap 'sleep 0.2; echo saved >saved; exit 143' TERM; echo ready; sleep 60 & wait");
  Job job(dir_, Prefix() + Launcher() + "--max-jobs-run 1 JOB=1:2 JOB.log bash trainer \\| cat");
  ASSERT_TRUE(job.WaitUntil([&] { return Holds("1.log", "ready"); }));
  job.Signal(SIGTERM);
  EXPECT_EQ(job.Finish().status, 128 + SIGTERM);
  EXPECT_TRUE(Holds("1.log", "; signal 15)"));
  EXPECT_TRUE(Holds("saved", "saved"));
  EXPECT_EQ(Read("2.log"), "");
}

TEST_F(RunJobsTest, RefusesSlipsBeforeRunningAnything) {
  for (const auto& [arguments, message] : std::map<std::string, std::string>{
           {"JOB=0:2 JOB.log", "expected a range"},
           {"JOB=3:2 JOB.log", "expected a range"},
           {"JOB=1: JOB.log", "expected a range"},
           {"JOB=1:2 one.log", "would share the log"},
           {"--max-jobs-run 0 log", "expected 1 or more for --max-jobs-run"},
           {"--gpu yes log", "expected 0 or more for --gpu"},
           {"--gpu 3 log", "needs 3 GPUs, found 2"},
           {"--pick some log", "found 'some'"},
           {"--sbatch --qos=low log", "need --backend slurm"},
           {"--backend slurm --colour red log", "no line for --colour red"},
           {"--backend slurm --config none log", "cannot read"},
           {"mock", "cannot write the log"}}) {
    const Outcome outcome = Launch(arguments + " touch ran");
    EXPECT_EQ(outcome.status, 1) << arguments;
    EXPECT_TRUE(outcome.Logged(message)) << outcome.err;
  }
  EXPECT_EQ(dir_.List(), std::vector<std::string>{"mock"});
}

// A job fails if another holds its folder.
std::string AloneIn(const std::string& folder) {
  return " mkdir " + folder + " '&&' sleep 0.1 '&&' rmdir " + folder;
}

TEST_F(RunJobsTest, TheSmallestLimitOnJobsCounts) {
  const Outcome outcome =
      Launch("--max-jobs-run 1 --mem 4G JOB=1:3 --max-jobs-run 3 JOB.log" + AloneIn("turn"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.Logged("--mem has no effect"));
}

TEST_F(RunJobsTest, TakesGridEngineOptionsOfNoValueOrTwo) {
  ASSERT_EQ(Launch("-V -pe smp 2 a.log true").status, 0);
  EXPECT_NE(ReadFile(dir_ / "a.log").find("threads=2"), std::string::npos);
}

TEST_F(RunJobsTest, JobsDivideTheCores) {
  if (AvailableCores() < 2) GTEST_SKIP() << "one core";
  const std::string report = " nproc '>cores.JOB' '&&' taskset -p '$$' \\| cut -d: -f2 '>mask.JOB'";
  ASSERT_EQ(Launch("JOB=1:2 JOB.log unset OMP_NUM_THREADS \\;" + report).status, 0);
  EXPECT_EQ(std::stoi(Read("cores.1")) + std::stoi(Read("cores.2")), AvailableCores());
  EXPECT_NE(Read("mask.1"), Read("mask.2"));
  const std::string all = "--num-threads " + std::to_string(AvailableCores());
  EXPECT_EQ(Launch(all + " JOB=1:2 JOB.log" + AloneIn("turn")).status, 0);
}

TEST_F(RunJobsTest, RunningJobsHaveGpusOfTheirOwn) {
  const std::string job = AloneIn("'gpu$CUDA_VISIBLE_DEVICES'");
  EXPECT_EQ(Launch("--gpu 1 --max-jobs-run 9 JOB=1:5 JOB.log" + job).status, 0);
  EXPECT_EQ(Script("for n in 1 2 3; do run-jobs --gpu 1 $n.log" + job + " & done; wait").err, "");

  // Each waits for the other, so they do run together.
  WriteFile(dir_ / "meet",
            "echo $CUDA_VISIBLE_DEVICES >$1.gpus; "
            "until test -s 1.gpus -a -s 2.gpus; do sleep 0.01; done");
  const std::string meet = " JOB=1:2 JOB.log timeout 60 sh meet JOB; sort ?.gpus; rm ?.gpus";
  EXPECT_EQ(Launch("--gpu 1" + meet).out, "0\n1\n");
  EXPECT_EQ(Script("CUDA_VISIBLE_DEVICES=7,GPU-a1,2,5,3 run-jobs --gpu 2" + meet).out,
            "2,5\n7,GPU-a1\n");
  EXPECT_EQ(Launch("--gpu 2 outer.log run-jobs --gpu 1" + meet).out, "0\n1\n");
  EXPECT_TRUE(Script("CUDA_VISIBLE_DEVICES=-1 run-jobs --gpu 1 log true").Logged("found no GPU"));
}

TEST_F(RunJobsTest, RecipesPassWordsOnUnchanged) {
  const Outcome outcome = Script(". " + InRepository("scripts/recipe.sh") + R"(
    run_jobs 'run-jobs --gpu 0' N=1 N.log printf '[%s]' "it's" '"$a" b' $'c\td e' '|' N
    launcher='env RANKS=2' launched printenv RANKS
    launched echo 'a  b')");
  EXPECT_TRUE(Holds("1.log", "\n[it's][\"$a\" b][c\td e][|][1]"));
  EXPECT_EQ(outcome.out, "2\na  b\n");
}

TEST_F(RunJobsTest, RequestsBecomeOneArrayJob) {
  ASSERT_EQ(Launch("--backend=slurm --gpu 2 --mem 4G --num-threads 3 --max-jobs-run 5 "
                   "--sbatch '--comment=a b' JOB=2:3 JOB.log true")
                .status,
            0);
  for (const char* word :
       {"--gres=gpu:2", "--mem=4G", "--cpus-per-task=3", "--array=2-3%5", "--comment=a b"}) {
    EXPECT_TRUE(Holds("mock/arguments", std::string("\n") + word + "\n")) << word;
  }
}

TEST_F(RunJobsTest, ReadsKaldisSlurmConfAndPathSh) {
  ShellOk(dir_, "mkdir conf && echo 'export WORD=sourced' >path.sh");
  WriteFile(dir_ / "conf/slurm.conf",
            "command sbatch --export=PATH\r\n\r\ndefault gpu=0  # No GPU.\r\n"
            "option gpu=0 -p shared -C 'a|b'\r\noption gpu=* -p gpu --gres=gpu:$0");
  ASSERT_EQ(Launch("--backend slurm log echo '$WORD'").status, 0);
  EXPECT_TRUE(Holds("log", "\nsourced\n"));
  EXPECT_TRUE(Holds("mock/arguments", "--export=PATH\n-p\nshared\n-C\na|b\n"));
  ASSERT_EQ(Launch("--backend slurm --gpu 4 log true").status, 0);
  EXPECT_TRUE(Holds("mock/arguments", "--export=PATH\n-p\ngpu\n--gres=gpu:4\n"));
  WriteFile(dir_ / "conf/slurm.conf", "command sbatch\r\noptoin gpu=0\r\n");
  EXPECT_TRUE(Launch("--backend slurm log true").Logged("conf/slurm.conf:2: expected"));
}

TEST_F(RunJobsTest, OutlastsARequeueAndASilentController) {
  const Outcome outcome = Script(
      "touch mock/requeue mock/silent; run-jobs --backend slurm log "
      "test -e first '||' { touch first \\; echo pre-empted \\; kill 0 \\; }");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.Logged("still waiting"));
  EXPECT_TRUE(Holds("log", "\npre-empted\n"));
  EXPECT_TRUE(Holds("log", "; signal 15)"));
  EXPECT_TRUE(Holds("log", "# Ended (code 0)"));
}

}  // namespace
}  // namespace hone::testing
