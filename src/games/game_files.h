#pragma once

// Which files hold games, and how each is cut into work for the threads.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chess/pgn_reader.h"
#include "games/data_options.h"
#include "games/game_source.h"
#include "games/tar_reader.h"

namespace hone::games {

// Within a folder that games-convert writes: the held-out games, and a mark that stands while the
// chunks are moved into place.
inline constexpr std::string_view kValidationFolder = "validation";
inline constexpr std::string_view kUnfinishedMark = ".unfinished";

// In any letter case. A name that starts with a dot is not visible.
bool IsVisibleWithExtension(std::string_view path,
                            std::initializer_list<std::string_view> extensions);

// Replaces each folder by the game files that lie directly in it, in the order of their names.
std::vector<std::string> ListGameFiles(const std::vector<std::string>& names);

// Names the files in those folders that may hold games, but are packed in a form that is not read.
void WarnOfPackedFiles(const std::vector<std::string>& names);

// Those in the folders among `names`, and those that a pattern such as `chunks/*` has put among
// them.
std::vector<std::string> ValidationFolders(const std::vector<std::string>& names);

// Whether it can be read again, unlike a pipe.
bool IsRegularFile(const std::string& name);

// Tells formats by content, not by name.
class GameFile {
 public:
  struct Part {
    // Null after the last.
    std::unique_ptr<GameSource> source;
    // A chunk, which may hold a hundred times the games of another part.
    bool is_large = false;
  };

  GameFile(std::unique_ptr<Input> input, const PgnOptions& options);

  Part Next();

 private:
  Part NextOfPgn();
  Part NextOfTar();

  std::unique_ptr<Input> input_;
  PgnOptions options_;
  // One of these three.
  Part whole_;
  std::unique_ptr<chess::PgnReader> pgn_;
  std::unique_ptr<TarReader> tar_;
  std::unique_ptr<GameFile> member_;
};

}  // namespace hone::games
