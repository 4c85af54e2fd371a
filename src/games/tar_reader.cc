#include "games/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"

namespace hone::games {
namespace {

constexpr int64_t kLargestMember = int64_t{256} << 20;

}  // namespace

bool TarReader::Recognises(std::string_view start) {
  constexpr size_t kMagicOffset = 257;
  return start.size() >= kHeaderBytes && start.substr(kMagicOffset).starts_with("ustar") &&
         start.substr(0, kMagicOffset).ends_with('\0');
}

TarReader::TarReader(Input& input)
    : input_(input), archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  const auto read = [](archive*, void* context, const void** bytes) -> la_ssize_t {
    auto& reader = *static_cast<TarReader*>(context);
    try {
      const std::string_view some = reader.input_.Peek();
      reader.input_.Skip(some.size());
      *bytes = some.data();
      return std::ssize(some);
    } catch (...) {
      reader.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  Check(archive_read_support_format_tar(archive_.get()));
  Check(archive_read_open(archive_.get(), this, nullptr, read, nullptr));
}

void TarReader::Check(int64_t status) const {
  if (error_) std::rethrow_exception(error_);
  if (status >= 0 || status == ARCHIVE_WARN) return;
  const char* const why = archive_error_string(archive_.get());
  Fail("{}, before offset {}: damaged tar archive: {}", input_.name(), input_.offset(),
       why != nullptr ? why : "unexpected end of file");
}

std::string TarReader::ReadUpToHole() {
  std::string bytes;
  while (true) {
    const void* piece = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(archive_.get(), &piece, &size, &offset);
    Check(status < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
    if (status == ARCHIVE_EOF || offset != std::ssize(bytes)) return bytes;
    bytes.append(static_cast<const char*>(piece), size);
  }
}

std::unique_ptr<Input> TarReader::Next(FunctionRef<bool(std::string_view)> wanted) {
  while (true) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(archive_.get(), &entry);
    Check(status);
    if (status == ARCHIVE_EOF) break;
    const char* const path = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || path == nullptr || !wanted(path)) continue;
    std::string name = fmt::format("{}({})", input_.name(), path);
    const int64_t size = archive_entry_size(entry);
    if (size > kLargestMember) {
      Fail("{}: expected up to {} bytes, found {}; unpack the archive", name, kLargestMember, size);
    }
    std::string bytes = ReadUpToHole();
    if (std::ssize(bytes) != size) {
      Fail("{}: expected {} bytes, found a sparse file; unpack the archive", name, size);
    }
    return std::make_unique<Input>(std::move(name), std::move(bytes));
  }
  // Only the end tells whether a command failed or a compressed stream was whole.
  while (!input_.AtEnd()) input_.Skip(input_.Peek().size());
  return nullptr;
}

}  // namespace hone::games
