#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "io/kaldi_matrix.h"
#include "io/kaldi_names.h"
#include "io/replaced_file.h"

namespace hone {

// Writes a Kaldi table. An archive, and the script that points into it, appear in Commit.
class ArchiveWriter {
 public:
  explicit ArchiveWriter(const WriteSpecifier& specifier, IfExists if_exists = IfExists::kReplace);

  // `write` begins with KaldiWriter::Mark, unless its object is a lattice.
  void Write(std::string_view key, FunctionRef<void(KaldiWriter&)> write);
  void WriteVector(std::string_view key, std::span<const float> values);
  void WriteMatrix(std::string_view key, const DenseMatrix& matrix);
  void Commit();

 private:
  void WriteOwnFile(std::string_view key, FunctionRef<void(KaldiWriter&)> write);

  WriteSpecifier specifier_;
  IfExists if_exists_;
  ReplacedFile replaced_;
  std::unique_ptr<Output> archive_;
  std::unique_ptr<Output> script_;
  // For `scp:`, which has no archive.
  std::map<std::string, std::string, std::less<>> file_of_key_;
};

}  // namespace hone
