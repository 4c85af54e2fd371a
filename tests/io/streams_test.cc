#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/random.h"
#include "base/threads.h"
#include "io/gzip_writer.h"
#include "io/input.h"
#include "io/output.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

using Names = std::vector<std::string>;

std::string RandomBytes(size_t count) {
  Random random(1, "bytes");
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random.Next());
  return bytes;
}

TEST(StreamsTest, EveryKindOfNameRoundTrips) {
  const TempDir folder;
  const std::string bytes = RandomBytes(700'001);
  WriteFile(folder / "plain", bytes);
  WriteFile(folder / "packed.gz", bytes);
  WriteFile("| gzip >" + folder / "piped.gz", bytes);
  for (const std::string& name : {folder / "plain", folder / "packed.gz", folder / "piped.gz",
                                  "gunzip <" + folder / "packed.gz |"}) {
    EXPECT_TRUE(ReadFile(name) == bytes) << name;
    std::string tail(11, '\0');
    OpenSeekable(name).ReadAt(bytes.size() - 11, tail.data(), 11);
    EXPECT_TRUE(bytes.ends_with(tail)) << name;
  }
}

TEST(StreamsTest, AFailureAnywhereInAPipelineIsAnError) {
  EXPECT_FAILS(ReadFile("(echo a; exit 3) | cat |"), "status 3");
  EXPECT_FAILS(WriteFile("| (cat; exit 4) | cat >/dev/null", "a"), "status 4");
  EXPECT_EQ(ReadFile("yes | head -n 1 |"), "y\n");
}

TEST(StreamsTest, BadInputsAreNamed) {
  const TempDir folder;
  EXPECT_FAILS(ReadFile(folder / "absent"), "absent: No such file");
  EXPECT_FAILS(ReadFile(folder.path()), "found a folder");
  WriteFile(folder / "cut.gz", RandomBytes(5000));
  std::filesystem::resize_file(folder / "cut.gz", 3000);
  EXPECT_FAILS(ReadFile(folder / "cut.gz"), "cut.gz, offset 3000");
}

TEST(StreamsTest, EveryMemberOfAGzipFileIsReadOrReported) {
  const TempDir folder;
  const std::string bytes = RandomBytes(100'000);
  WriteFile(folder / "one.gz", bytes);
  const std::string member = ReadFile("cat " + folder / "one.gz |");
  const auto read_as_gzip = [&](const std::string& content) {
    WriteFile("| cat >" + folder / "many.gz", content);
    return ReadFile(folder / "many.gz");
  };
  EXPECT_TRUE(read_as_gzip(member + member) == bytes + bytes);
  EXPECT_EQ(read_as_gzip("not compressed"), "not compressed");
  EXPECT_FAILS(read_as_gzip(member + "?" + member.substr(1)), "damaged gzip data");
  EXPECT_FAILS(read_as_gzip(member + member.front()), "unexpected end of file");
}

TEST(StreamsTest, GzipBytesDependOnTheDataAlone) {
  const TempDir folder;
  constexpr size_t kPiece = GzipWriter::kPieceBytes;
  for (const size_t size : {size_t{0}, kPiece, kPiece + 1, 7 * kPiece + 5}) {
    const std::string bytes = RandomBytes(size);
    SetThreadCount(1);
    WriteFile(folder / "whole.gz", bytes);
    SetThreadCount(3);
    Output output(folder / "flushed.gz", IfExists::kReplace);
    for (size_t done = 0; done < size; done += 100'000) {
      output.Write(bytes.substr(done, 100'000));
      output.Flush();
    }
    output.Commit();
    ShellOk(folder, "cmp whole.gz flushed.gz");
    EXPECT_TRUE(ReadFile("gunzip <" + folder / "whole.gz |") == bytes) << size;
    EXPECT_TRUE(ReadFile(folder / "whole.gz") == bytes) << size;
  }
  SetThreadCount(AvailableCores());
}

TEST(StreamsTest, LinesLoseTheirEndings) {
  const TempDir folder;
  const std::string long_line(200'000, 'x');
  WriteFile(folder / "text", "\xef\xbb\xbfone\r\n\n" + long_line + "\nlast");
  Input input(folder / "text");
  Names lines;
  for (std::string line; input.ReadLine(line);) lines.push_back(line);
  EXPECT_EQ(lines, (Names{"one", "", long_line, "last"}));
}

TEST(StreamsTest, ALineIsReadyOnceAllOfItIsFlushed) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const File read_end(ends[0], "pipe");
  File write_end(ends[1], "pipe");
  Output output("/dev/fd/" + std::to_string(ends[1]), IfExists::kFail);
  Input input("/dev/fd/" + std::to_string(ends[0]));
  write_end.Close();
  for (const char* piece : {"on", "e"}) {
    output.Write(piece);
    output.Flush();
    EXPECT_FALSE(input.LineReady());
  }
  output.Write("\ntwo");
  EXPECT_FALSE(input.LineReady());
  output.Flush();
  std::string line;
  EXPECT_TRUE(input.LineReady() && input.ReadLine(line) && line == "one");
  EXPECT_FALSE(input.LineReady());
  output.Commit();
  EXPECT_TRUE(input.LineReady() && input.ReadLine(line) && line == "two");
}

TEST(StreamsTest, AnOutputAppearsWholeOrNotAtAll) {
  const TempDir folder;
  WriteFile(folder / "old", "precious");
  for (const char* name : {"old", "new"}) {
    Output abandoned(folder / name, IfExists::kReplace);
    abandoned.Write(RandomBytes(1 << 20));
  }
  EXPECT_EQ(folder.List(), Names{"old"});
  EXPECT_FAILS(Output(folder / "old", IfExists::kFail), "--overwrite");
  EXPECT_FAILS(Output(folder / "no/such", IfExists::kFail), "cannot create");
  EXPECT_EQ(ReadFile(folder / "old"), "precious");

  std::filesystem::create_symlink("old", folder / "link");
  EXPECT_FAILS(CheckNotAnInput(folder / "link", Names{folder / "old"}), "also an input");
  Output replacement(folder / "link", IfExists::kReplace);
  replacement.Write("new");
  replacement.Commit();
  EXPECT_EQ(ReadFile(folder / "old"), "new");
}

TEST(StreamsTest, PlainBytesAreNotWrittenUnderAZstdName) {
  const TempDir dir;
  EXPECT_FAILS(Output(dir / "a.zst", IfExists::kFail), "zstd is only read");
  EXPECT_EQ(dir.List(), Names{});
}

TEST(StreamsTest, AFullDiskIsAnError) {
  Output output("/dev/full", IfExists::kFail);
  output.Write("a");
  EXPECT_FAILS(output.Commit(), "No space left");
}

TEST(StreamsTest, AnInputNoticesThatItsFileWasCutShort) {
  const TempDir dir;
  WriteFile(dir / "in", std::string(200'000, '\n'));
  Input input(dir / "in");
  input.Peek();
  std::filesystem::resize_file(dir / "in", 100'000);
  EXPECT_FAILS(input.ReadAll(), "expected the 200000 bytes that it had, found 100000");
}

TEST(StreamsTest, AReplacedFileKeepsItsPermissions) {
  const TempDir dir;
  ShellOk(dir, "echo old >out; chmod 600 out");
  Output(dir / "out", IfExists::kReplace).Commit();
  EXPECT_EQ(ShellOk(dir, "stat -c '%a %s' out").out, "600 0\n");
}

TEST(StreamsTest, AnOutputFollowsALinkToAFileThatIsYetToBe) {
  const TempDir dir;
  ShellOk(dir, "mkdir far; ln -s far/out link");
  Output(dir / "link", IfExists::kFail).Commit();
  EXPECT_TRUE(std::filesystem::is_symlink(dir / "link"));
  EXPECT_TRUE(std::filesystem::exists(dir / "far/out"));
}

TEST(StreamsTest, AFileBehindADescriptorIsNotReplaced) {
  const TempDir dir;
  WriteFile(dir / "log", "old ");
  const File log(open((dir / "log").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), "log");
  Output output("/dev/fd/" + std::to_string(log.descriptor()), IfExists::kFail);
  output.Write("new");
  output.Commit();
  EXPECT_EQ(ReadFile(dir / "log"), "old new");
}

TEST(StreamsTest, OnlyACompressedOutputMayHoldMoreThanItsDisk) {
  const TempDir dir;
  const uint64_t bytes = 2 * FreeBytesIn(dir.path());
  EXPECT_FAILS(Output(dir / "plain", IfExists::kFail).Reserve(bytes), "not enough space");
  Output packed(dir / "packed.gz", IfExists::kFail);
  EXPECT_NO_THROW(packed.Reserve(bytes));
  EXPECT_FAILS(packed.RequireRoom(2000 * bytes), "not enough space");
}

TEST(StreamsTest, AFileThatIsRewrittenAtTheSameSizeIsNoticed) {
  const TempDir dir;
  WriteFile(dir / "live", "old");
  std::filesystem::last_write_time(dir / "live", {});
  Input input(dir / "live");
  ShellOk(dir, "printf new 1<>live");
  EXPECT_FAILS(input.ReadAll(), "has changed during the run");
}

TEST(StreamsTest, AskingForRoomShowsThatNobodyReadsThePipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  File read_end(ends[0], "read end");
  const File write_end(ends[1], "write end");
  const Output output("/dev/fd/" + std::to_string(ends[1]), IfExists::kFail);
  output.RequireRoom(1);
  read_end.Close();
  EXPECT_FAILS(output.RequireRoom(1), "Broken pipe");
}

}  // namespace
}  // namespace hone::testing
