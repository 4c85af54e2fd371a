#include "io/gzip_writer.h"

#include <libdeflate.h>

#include <atomic>
#include <memory>
#include <new>

#include "base/threads.h"

namespace hone {
namespace {

constexpr int kLevel = 6;  // The default of gzip.

// They share the threads, so that a tool with hundreds of outputs holds one piece for each.
std::atomic<int> open_writers;

void Compress(std::string& piece) {
  thread_local const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)>
      kCompressor(libdeflate_alloc_compressor(kLevel), libdeflate_free_compressor);
  if (!kCompressor) throw std::bad_alloc();
  const size_t room = libdeflate_gzip_compress_bound(kCompressor.get(), piece.size());
  const auto member = std::make_unique_for_overwrite<char[]>(room);
  piece.assign(member.get(), libdeflate_gzip_compress(kCompressor.get(), piece.data(), piece.size(),
                                                      member.get(), room));
}

}  // namespace

GzipWriter::GzipWriter(const File& file) : file_(file), pieces_(1) { ++open_writers; }

GzipWriter::~GzipWriter() { --open_writers; }

void GzipWriter::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (pieces_.back().size() == kPieceBytes) {
      if (std::ssize(pieces_) >= ThreadCount() / open_writers) WriteMembers();
      pieces_.emplace_back();
    }
    const std::string_view part = bytes.substr(0, kPieceBytes - pieces_.back().size());
    pieces_.back() += part;
    bytes.remove_prefix(part.size());
  }
}

void GzipWriter::WriteMembers() {
  ParallelFor(std::ssize(pieces_), [&](int64_t i) { Compress(pieces_[i]); });
  for (const std::string& member : pieces_) file_.Write(member.data(), member.size());
  pieces_.clear();
}

}  // namespace hone
