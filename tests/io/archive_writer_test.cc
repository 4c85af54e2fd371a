#include "io/archive_writer.h"

#include <cstring>

#include "support/testing.h"

namespace hone {
namespace {

using namespace hone::testing;

TEST(ArchiveWriter, WritesVectorsAsKaldiDoes) {
  SKIP_WITHOUT_DATA();
  const TempDir dir;
  const std::string kaldi = ReadFile(DataPath("speech/formats/fv.ark"));
  for (const std::string& specifier :
       {"ark,scp:" + dir / "v.ark" + "," + dir / "v.scp", "t,ark:" + dir / "v.txt"}) {
    ArchiveWriter writer(WriteSpecifier::Parse(specifier));
    for (const auto& [key, offset] : {std::pair("utt-a", 16), {"utt-b", 48}}) {
      float values[4];
      std::memcpy(values, &kaldi[offset], sizeof values);
      writer.WriteVector(key, values);
    }
    writer.Commit();
  }
  EXPECT_EQ(ReadFile(dir / "v.ark"), kaldi);
  EXPECT_EQ(ReadFile(dir / "v.txt"), ReadFile(DataPath("speech/formats/fv.txt")));
  EXPECT_EQ(ReadFile(dir / "v.scp"), "utt-a " + dir / "v.ark:6\nutt-b " + dir / "v.ark:38\n");
}

TEST(ArchiveWriter, RefusesWhatKaldiCouldNotRead) {
  EXPECT_FALSE(IsSpecifier("ark"));
  EXPECT_FALSE(IsSpecifier("park:1.tsv"));
  for (const char* text : {"scp:", "scp,ark:a,b", "ark,scp:a", "ark,x:a", "ark:a "}) {
    EXPECT_FAILS(WriteSpecifier::Parse(text), "expected ark:FILE") << text;
  }
  for (const char* text : {"ark,scp:-,b", "ark,scp:a.gz,b", "ark,scp:a,./a"}) {
    EXPECT_FAILS(WriteSpecifier::Parse(text), "plain file") << text;
  }
  const TempDir dir;
  EXPECT_FAILS(ArchiveWriter({dir / "a"}).WriteVector("two words", {}), "without white space");
  EXPECT_TRUE(dir.List().empty());
}

}  // namespace
}  // namespace hone
