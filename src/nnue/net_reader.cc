#include "nnue/net_reader.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "io/input.h"
#include "nnue/bullet_file.h"
#include "nnue/stockfish_file.h"

namespace hone::nnue {
namespace {

// A safetensors file begins with the length of a JSON object, and then that object.
bool IsModelFile(const File& file) {
  struct {
    uint64_t length;
    char brace;
  } start = {};
  if (*file.Size() < sizeof start) return false;
  file.ReadAt(0, &start, sizeof start);
  return start.brace == '{' && start.length > 0 && start.length < *file.Size();
}

}  // namespace

NetReader::NetReader(OptionSet& options, Accepts accepts) : options_(options), accepts_(accepts) {
  file_.RegisterLayout(options);
  if (accepts == Accepts::kModelsToo) file_.RegisterRounding(options);
  declared_.Register(options);
}

EngineNet NetReader::Read(const std::string& name) {
  const File file = OpenSeekable(name);
  if (IsModelFile(file)) return ReadModelAsNet(name, file);
  if (accepts_ == Accepts::kModelsToo) {
    options_.Refuse({"rounding"}, "on a net that is already quantised");
  }

  const bool declares_bullet = ArchitectureGiven() && !declared_.is_stockfish();
  const bool names_stockfish =
      file_.format != FileFormat::kAutomatic && file_.format != FileFormat::kBullet;
  if (IsStockfishFile(file) || names_stockfish || declared_.is_stockfish()) {
    EngineNet net = ReadStockfishFile(file);
    file_.Check(options_, net.architecture.style, file.name());
    // The file is the same with and without a factorizer.
    if (options_.Given("factorizer")) net.architecture.factorizer = declared_.factorizer;
    net.layout = StockfishLayout(net.architecture, net.description);
    CheckAgrees(net.architecture, file.name());
    return net;
  }
  file_.Check(options_, Style::kBullet, file.name());
  if (!declares_bullet && file_.format != FileFormat::kBullet) {
    Fail(
        "{}, offset 0: expected a Stockfish net{}, found {}; a bullet file has no header, so "
        "it needs its architecture: --config=FILE",
        file.name(), accepts_ == Accepts::kModelsToo ? " or a model" : "",
        *file.Size() == 0 ? "an empty file" : "no known version");
  }
  declared_.Finish(options_);
  return ReadBulletFile(file, declared_, file_.transpose);
}

EngineNet NetReader::ReadModelAsNet(const std::string& name, const File& file) const {
  if (accepts_ != Accepts::kModelsToo) {
    Fail("{}, offset 0: expected an engine's net, found a model", file.name());
  }
  options_.Refuse({"transpose"}, "on a model");
  // A pipe cannot be read again, but its copy can.
  Model model = ReadModel(
      std::filesystem::is_regular_file(name) ? name : fmt::format("/dev/fd/{}", file.descriptor()));
  model.source = file.name();
  const Architecture shape = Architecture::FromHeader(model.header, model.source);
  file_.Check(options_, shape.style, model.source);
  CheckAgrees(shape, model.source);
  return ExportNet(model, file_);
}

bool NetReader::ArchitectureGiven() const {
  return std::ranges::any_of(Architecture().ToHeader().architecture,
                             [&](const auto& option) { return options_.Given(option.first); });
}

// A file that describes itself needs no architecture, but may be given its own.
void NetReader::CheckAgrees(const Architecture& found, const std::string& file_name) const {
  OptionValues own = found.ToHeader().architecture;
  for (const auto& [name, unused] : Architecture().ToHeader().architecture) {
    if (!options_.Given(name)) continue;
    if (!own.contains(name))
      FailUsage("--{} has no effect on the Stockfish net {}", name, file_name);
    if (const std::string given = options_.Find(name)->format(); given != own[name]) {
      Fail("{0}: expected a net with --{1}={2}, found --{1}={3}", file_name, name, given,
           own[name]);
    }
  }
}

}  // namespace hone::nnue
