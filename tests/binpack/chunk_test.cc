#include "binpack/chunk.h"

#include <filesystem>

#include "base/threads.h"
#include "binpack/data_file.h"
#include "binpack/decoder.h"
#include "binpack/statistics.h"
#include "binpack/writer.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;

class Chunks : public ::testing::Test {
 protected:
  Chunks() { WriteBinpack(path_, entries_, 500); }

  std::vector<ChunkLocation> Index() const {
    std::vector<ChunkLocation> chunks;
    ForEachChunkLocation(File::OpenForReading(path_),
                         [&](ChunkLocation chunk) { chunks.push_back(chunk); });
    return chunks;
  }

  // Both ways of finding chunks must refuse the file in the same words.
  void ExpectRefused(const std::string& bytes, const std::string& message) const {
    WriteFile(path_, bytes);
    EXPECT_FAILS(ReadBinpack(path_), path_ + message);
    EXPECT_FAILS(Index(), path_ + message);
  }

  const TempDir folder_;
  const std::string path_ = folder_ / "games.binpack";
  const std::vector<Entry> entries_ = RandomGames(100, 1);
};

TEST_F(Chunks, AreFoundByTheIndex) {
  const File file = File::OpenForReading(path_);
  std::vector<Entry> entries;
  std::vector<uint8_t> buffer;
  for (const ChunkLocation chunk : Index()) {
    ForEachEntry(ReadChunk(file, chunk, buffer),
                 [&](const Entry& entry) { entries.push_back(entry); });
  }
  EXPECT_GT(Index().size(), 20);
  EXPECT_TRUE(entries == entries_);
}

TEST_F(Chunks, AreReadFromPipesAndGzip) {
  WriteBinpack(path_ + ".gz", entries_, 500);
  EXPECT_TRUE(ReadBinpack(path_ + ".gz") == entries_);
  EXPECT_TRUE(ReadBinpack("cat " + path_ + " |") == entries_);
  std::filesystem::rename(path_ + ".gz", path_);
  EXPECT_FAILS(Index(), "gzip data");
}

TEST_F(Chunks, ReportBadFraming) {
  const std::string good = ReadFile(path_);
  const uint64_t second = Index()[1].offset;
  const std::string at_second = ", offset " + std::to_string(second) + ": expected ";
  ExpectRefused("", ", offset 0: expected a binpack, found an empty file");
  ExpectRefused("fen 8/8", R"(, offset 0: expected "BINP", found "fen ": this is not a binpack)");
  ExpectRefused(good.substr(0, second + 3), at_second + "a chunk header of 8 bytes, found only 3");
  ExpectRefused(good.substr(0, second + 50), at_second + "a chunk of ");
  ExpectRefused(good.substr(0, second) + "junk", at_second + R"("BINP", found "junk")");
  ExpectRefused(good.substr(0, second) + "BINP\xff\xff\xff\xff", at_second + "a chunk of at most");
}

TEST_F(Chunks, TakeNoMemoryForDataThatIsNotThere) {
  Input input("cut", std::string("BINP\0\0\0\6", 8) + "rest");
  std::vector<uint8_t> buffer;
  ChunkView chunk;
  EXPECT_FAILS(ReadNextChunk(input, buffer, chunk), "the end of the file after 4");
  EXPECT_LE(buffer.capacity(), kLargestUsualPayloadBytes);
}

TEST_F(Chunks, GiveTheFirstErrorAtAnyThreadCount) {
  std::string bytes = ReadFile(path_);
  const std::vector<ChunkLocation> chunks = Index();
  for (size_t i = 5; i < chunks.size(); ++i) bytes.replace(chunks[i].offset + 8, 8, 8, '\xff');
  WriteFile(path_, bytes + "BIN");
  for (const int threads : {1, 4}) {
    SetThreadCount(threads);
    EXPECT_FAILS(GatherStatistics(path_), "offset " + std::to_string(chunks[5].offset + 8) + ":");
  }
}

TEST_F(Chunks, AreJoinedOrSlicedIntoSegments) {
  // Small chunks, a huge one, an empty one, and small ones again.
  ChainEncoder encoder;
  for (const Entry& entry : entries_) encoder.Add(entry);
  std::vector<uint8_t> huge;
  while (huge.size() < 3'500'000)
    huge.insert(huge.end(), encoder.bytes().begin(), encoder.bytes().end());
  const std::string small = ReadFile(path_);
  Output output(path_, IfExists::kReplace);
  output.Write(small);
  WriteChunk(output, huge);
  WriteChunk(output, {});
  output.Write(small);
  output.Commit();

  const DataFile file(path_);
  ASSERT_EQ(file.segments(), 5);
  EXPECT_EQ(file.Outline().size(), 4);
  EXPECT_EQ(DataFile(path_, file.Outline()).Fingerprint(0), file.Fingerprint(0));
  std::vector<uint8_t> chains;
  for (size_t segment = file.segments(); segment-- > 0;) {
    std::vector<uint8_t> bytes;
    file.ReadSegment(segment, [&](const ChunkView& chunk) {
      for (ChunkDecoder decoder(chunk); !decoder.Done();) {
        const Chain chain = decoder.SkipChain();
        bytes.insert(bytes.end(), chain.bytes.begin(), chain.bytes.end());
      }
    });
    EXPECT_LT(bytes.size(), 1'300'000);
    chains.insert(chains.begin(), bytes.begin(), bytes.end());
  }
  for (int i = 0; i < 2; ++i)
    huge.insert(huge.end(), encoder.bytes().begin(), encoder.bytes().end());
  EXPECT_TRUE(chains == huge);
}

}  // namespace
}  // namespace hone::binpack
