#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/file.h"

namespace hone {

// Unpacks gzip, zlib or zstd streams, any number in a row, and fails on one that is not whole.
class Decompressor {
 public:
  static constexpr size_t kMagicBytes = 4;

  // Null unless `start` begins such a stream. The rest comes from `file`, if that is open.
  static std::unique_ptr<Decompressor> Open(std::string_view start, const File& file,
                                            const std::string& name);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Returns 0 only at the end.
  size_t ReadSome(void* data, size_t size);

 protected:
  struct Outcome {
    size_t taken = 0;
    size_t given = 0;
    bool ends_stream = false;
    const char* error = nullptr;
  };

  Decompressor() = default;
  virtual Outcome Unpack(std::string_view packed, char* data, size_t size) = 0;

 private:
  void Refill();

  const File* file_ = nullptr;
  std::string name_;
  std::string_view format_;
  std::string buffer_;
  std::string_view packed_;
  uint64_t offset_ = 0;
  bool between_streams_ = false;
};

}  // namespace hone
