#include "io/decompressor.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "base/error.h"

namespace hone {
namespace {

constexpr size_t kBufferBytes = 1 << 16;
constexpr size_t kPieceBytes = 1 << 20;

// Not gzread, which takes a damaged header of any member but the first for the end of the file.
class Inflater : public Decompressor {
 public:
  Inflater() {
    constexpr int kGzipOrZlibHeader = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOrZlibHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Inflater() override { inflateEnd(&stream_); }

 private:
  Outcome Unpack(std::string_view packed, char* data, size_t size) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = packed.size();
    stream_.next_out = reinterpret_cast<Bytef*>(data);
    stream_.avail_out = size;
    const int code = inflate(&stream_, Z_NO_FLUSH);
    Outcome outcome = {packed.size() - stream_.avail_in, size - stream_.avail_out,
                       code == Z_STREAM_END};
    if (outcome.ends_stream) {
      inflateReset(&stream_);
    } else if (code != Z_OK && code != Z_BUF_ERROR) {
      outcome.error = stream_.msg != nullptr ? stream_.msg : zError(code);
    }
    return outcome;
  }

  z_stream stream_ = {};
};

class Unzstd : public Decompressor {
 public:
  Unzstd() : stream_(ZSTD_createDStream()) {
    if (stream_ == nullptr) throw std::bad_alloc();
  }
  ~Unzstd() override { ZSTD_freeDStream(stream_); }

 private:
  Outcome Unpack(std::string_view packed, char* data, size_t size) override {
    ZSTD_inBuffer in = {packed.data(), packed.size(), 0};
    ZSTD_outBuffer out = {data, size, 0};
    const size_t code = ZSTD_decompressStream(stream_, &out, &in);
    return {in.pos, out.pos, code == 0,
            ZSTD_isError(code) != 0 ? ZSTD_getErrorName(code) : nullptr};
  }

  ZSTD_DStream* stream_;
};

// Empty if it is not compressed.
std::string_view FormatOf(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) return "gzip";
  if (start.size() < Decompressor::kMagicBytes) return {};
  // pzstd, which packs the Lichess database, begins with a frame that is to be skipped.
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("P*M\x18")) return "zstd";
  for (const std::string_view level : {"x\x01", "x\x5e", "x\x9c", "x\xda"}) {
    if (start.starts_with(level)) return "zlib";
  }
  return {};
}

}  // namespace

std::unique_ptr<Decompressor> Decompressor::Open(std::string_view start, const File& file,
                                                 const std::string& name) {
  const std::string_view format = FormatOf(start);
  if (format.empty()) return nullptr;
  std::unique_ptr<Decompressor> opened;
  if (format == "zstd") {
    opened = std::make_unique<Unzstd>();
  } else {
    opened = std::make_unique<Inflater>();
  }
  opened->file_ = &file;
  opened->name_ = name;
  opened->format_ = format;
  opened->buffer_ = start;
  opened->packed_ = opened->buffer_;
  return opened;
}

void Decompressor::Refill() {
  if (!file_->is_open()) return;
  buffer_.resize(kBufferBytes);
  packed_ = {buffer_.data(), file_->ReadSome(buffer_.data(), buffer_.size())};
}

size_t Decompressor::ReadSome(void* data, size_t size) {
  const size_t room = std::min(size, kPieceBytes);
  size_t done = 0;
  while (done < room) {
    if (packed_.empty()) Refill();
    if (packed_.empty() && between_streams_) break;
    const Outcome outcome =
        Unpack(packed_.substr(0, kPieceBytes), static_cast<char*>(data) + done, room - done);
    packed_.remove_prefix(outcome.taken);
    offset_ += outcome.taken;
    done += outcome.given;
    between_streams_ = outcome.ends_stream;
    if (outcome.error != nullptr || (outcome.taken + outcome.given == 0 && !between_streams_)) {
      Fail("{}, offset {}: damaged {} data: {}", name_, offset_, format_,
           outcome.error != nullptr ? outcome.error : "unexpected end of file");
    }
  }
  return done;
}

}  // namespace hone
