#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "games/game.h"

namespace hone {
class Input;
}
namespace hone::chess {
struct PgnText;
}

namespace hone::games {

struct PgnOptions;

// A game that cannot be used.
struct Skip {
  // One of a few literals, by which to count.
  std::string_view reason;
  std::string detail = {};
  // The file, and the line or the game's number.
  std::string place = {};
};

// Some games in one format, which any thread may decode.
class GameSource {
 public:
  virtual ~GameSource() = default;

  virtual bool AtEnd() = 0;
  // Overwrites `game`. Fails if the file is damaged.
  virtual std::optional<Skip> Read(Game& game) = 0;
};

std::unique_ptr<GameSource> NewPgnSource(std::string name, std::vector<chess::PgnText> texts,
                                         const PgnOptions& options);
// These two take inputs that are already decompressing.
std::unique_ptr<GameSource> NewChunkSource(std::unique_ptr<Input> input);
std::unique_ptr<GameSource> NewLc0Source(std::unique_ptr<Input> input);

}  // namespace hone::games
