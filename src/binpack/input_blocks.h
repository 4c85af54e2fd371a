// Cuts a stream of any format into blocks, each of which can be decoded without the others.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binpack/chunk.h"
#include "binpack/position_format.h"
#include "chess/pgn_reader.h"
#include "io/input.h"

namespace hone::binpack {

struct InputBlock {
  // Holds whole records, unless the input is damaged. For PGN it has only the name and the format.
  ChunkView view;
  uint64_t first_line = 1;  // Of text.
  std::vector<chess::PgnText> games;
  size_t bytes = 0;  // About what it takes in memory.
  std::vector<uint8_t> buffer;
};

class BlockReader {
 public:
  // Fails if the content is clearly not of the `given` format, or else of the extension's.
  // `remedy` is as for IdentifyFormat().
  BlockReader(const std::string& name, std::optional<Format> given, std::string_view remedy = {});

  // Reuses the memory of `block`. False at the end.
  bool Next(InputBlock& block);

  Format format() const { return format_; }
  const Input& input() const { return input_; }

 private:
  void ReadRecords(InputBlock& block);
  void ReadGames(InputBlock& block);

  Input input_;
  Format format_;
  chess::PgnReader pgn_{input_};
  std::vector<uint8_t> partial_record_;  // From the end of the last block.
  uint64_t next_line_ = 1;
};

}  // namespace hone::binpack
