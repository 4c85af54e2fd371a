#include "nnue/stockfish_file.h"

#include <filesystem>

#include "support/testing.h"

namespace hone::nnue {
namespace {

constexpr uint64_t kBytes = 47'001'424;

// A file of zero weights, which takes no room on disk.
class StockfishFile : public ::testing::Test {
 protected:
  StockfishFile() {
    for (const FileMarker& marker : layout_.markers) {
      file_.WriteAt(marker.offset, marker.bytes.data(), marker.bytes.size());
    }
    Resize(layout_.size);
  }

  void Resize(uint64_t size) {
    std::filesystem::resize_file("/dev/fd/" + std::to_string(file_.descriptor()), size);
  }
  void Put(uint64_t offset, uint32_t word) { file_.WriteAt(offset, &word, sizeof word); }
  EngineNet Read() const { return ReadStockfishFile(file_); }

  const FileLayout layout_ = StockfishLayout(Architecture::Stockfish(1024, {16, 32}), "about");
  const File file_ = File::Temporary(TemporaryFolder());
};

TEST_F(StockfishFile, HasThePublishedFrame) {
  const EngineNet net = Read();
  EXPECT_EQ(net.bytes.size(), kBytes + 5);
  EXPECT_EQ(net.description, "about");
  EXPECT_EQ(net.bytes.substr(0, 8), "\x20\x2f\xf3\x7a\xf2\x2e\x10\x1c");
  EXPECT_EQ(net.bytes.substr(17, 4), "\xb8\x44\x23\x7f");
}

TEST_F(StockfishFile, NamesOtherReleases) {
  Put(17, 0x7F234CB8 ^ 2 * 1536);
  EXPECT_FAILS(Read(), "offset 17: expected hash 0x7f2344b8");
  EXPECT_FAILS(Read(), "a net for Stockfish 16,");
  Put(17, 0x7F234CB8 ^ 2 * 3072);
  EXPECT_FAILS(Read(), "a net for Stockfish 17 or 17.1");
  Put(17, 1);
  EXPECT_FAILS(Read(), "offset 17: expected the hash of the features");
  Put(0, 0x6A448AFA);
  EXPECT_FAILS(Read(), "offset 4: expected the hash of the architecture of Stockfish master");
  Put(0, 7);
  EXPECT_FAILS(Read(),
               "offset 0: expected version 0x7af32f20 of Stockfish 15.1 or 0x6a448afa of master, "
               "found 0x00000007");
}

TEST_F(StockfishFile, ChecksEveryHash) {
  const uint64_t last = layout_.markers.back().offset;
  Put(last, 0);
  EXPECT_FAILS(Read(), fmt::format("offset {}: expected the hash of stack 7", last));
  Put(4, 0);
  EXPECT_FAILS(Read(), "offset 4: expected the hash of the architecture");
}

TEST_F(StockfishFile, ChecksTheLength) {
  Resize(kBytes + 8);
  EXPECT_FAILS(Read(), "offset 47001429: expected the end of the file, found 3 more bytes");
  Resize(kBytes);
  EXPECT_FAILS(Read(), "offset 47001424: expected more of dense3.weight");
  Resize(5000);
  EXPECT_FAILS(Read(), "offset 5000: expected more of features.weight");
  Put(8, UINT32_MAX);
  EXPECT_FAILS(Read(), "expected a description of 4294967295 bytes");
  for (const int size : {11, 3, 0}) {
    Resize(size);
    EXPECT_FAILS(Read(), "found the end of the file");
  }
}

}  // namespace
}  // namespace hone::nnue
