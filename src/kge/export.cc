#include "kge/export.h"

#include <fmt/compile.h>

#include <filesystem>

#include "base/log.h"
#include "base/threads.h"
#include "io/archive_writer.h"
#include "io/input.h"
#include "kge/named_model.h"

namespace hone::kge {
namespace {

using Format = ExportOptions::Format;
using Table = ExportOptions::Table;

// A tab and a float such as -1234567800000000.
constexpr size_t kLongestCell = 24;
constexpr size_t kNumbersPerTask = 1 << 14;
constexpr size_t kTasksPerThread = 4;

struct NamedVectors {
  const std::vector<std::string>& names;
  std::span<const float> values;
  size_t width;

  std::span<const float> Row(size_t row) const { return values.subspan(row * width, width); }
};

std::filesystem::path WithoutGz(const std::string& name) {
  return name.ends_with(".gz") ? std::filesystem::path(name).replace_extension()
                               : std::filesystem::path(name);
}

NamedVectors ChooseVectors(const NamedModel& named, Table table) {
  const Architecture& net = named.net;
  if (table == Table::kReciprocals && !net.reciprocal) {
    Fail("{}: expected a model with reciprocal relations, found one without", named.model.source);
  }
  const bool of_entities = table == Table::kEntities;
  const std::vector<std::string>& names = named.graph.NamesIn(of_entities ? kSubject : kRelation);
  const size_t width = of_entities ? net.entity_width() : net.relation_width();
  const size_t size = names.size() * width;
  const std::span<const float> all = named.model[of_entities ? "entities" : "relations"];
  return {names, all.subspan(table == Table::kReciprocals ? size : 0, size), width};
}

void AppendLine(std::string_view name, std::span<const float> values, std::string& text) {
  const size_t start = text.append(name).size();
  text.resize(start + values.size() * kLongestCell + 1);
  char* end = &text[start];
  for (const float value : values) end = fmt::format_to(end, FMT_COMPILE("\t{}"), value);
  *end++ = '\n';
  text.resize(end - text.data());
}

void WriteTsv(const NamedVectors& vectors, NameCells& cells, Output& output) {
  const size_t rows_per_task = kNumbersPerTask / vectors.width + 1;
  std::vector<std::string> texts(kTasksPerThread * ThreadCount());
  std::vector<std::string> names;
  for (size_t first = 0; first < vectors.names.size(); first += names.size()) {
    names.resize(std::min(rows_per_task * texts.size(), vectors.names.size() - first));
    for (size_t i = 0; i < names.size(); ++i) names[i] = cells(vectors.names[first + i]);
    ParallelFor(std::ssize(texts), [&](int64_t task) {
      texts[task].clear();
      const size_t end = std::min(names.size(), (task + 1) * rows_per_task);
      for (size_t i = task * rows_per_task; i < end; ++i) {
        AppendLine(names[i], vectors.Row(first + i), texts[task]);
      }
    });
    for (const std::string& text : texts) output.Write(text);
  }
}

void WriteNpy(const NamedVectors& vectors, Output& output) {
  constexpr std::string_view kMagicAndVersion("\x93NUMPY\x01\x00", 8);
  // The data is to start at a multiple of 64 bytes, and any shape fits before the second.
  constexpr uint16_t kHeaderBytes = 128 - kMagicAndVersion.size() - sizeof(uint16_t);
  const std::string header =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                  vectors.names.size(), vectors.width);
  output.Write(kMagicAndVersion);
  output.Write(&kHeaderBytes, sizeof kHeaderBytes);
  output.Write(fmt::format("{:<{}}\n", header, kHeaderBytes - 1));
  output.Write(vectors.values.data(), vectors.values.size_bytes());
}

void WriteArk(const NamedVectors& vectors, ArchiveWriter& archive) {
  for (size_t row = 0; row < vectors.names.size(); ++row) {
    archive.WriteVector(ArchiveKey(vectors.names[row]), vectors.Row(row));
  }
  archive.Commit();
}

}  // namespace

void ExportOptions::Register(OptionSet& options) {
  options.AddChoice("table", &table,
                    {{"entities", Table::kEntities},
                     {"relations", Table::kRelations},
                     {"reciprocals", Table::kReciprocals}},
                    "Whose vectors to write");
  options.AddChoice("format", &format,
                    {{"tsv", Format::kTsv}, {"npy", Format::kNpy}, {"ark", Format::kArk}},
                    "By default as OUT ends, and tsv for a pipe");
  options.Add("names", &names,
              "Where the names of an npy file's rows go, one a line; by default x.names.txt for "
              "x.npy");
  cells.Register(options);
  options.Add("overwrite", &overwrite, "Replace the outputs if they exist");
}

void ExportOptions::Finish(const OptionSet& options, const std::string& out) {
  const std::string extension = Lowercase(WithoutGz(out).extension().string());
  const bool is_file = IsPlainFileName(WithoutGz(out).string()) && !out.starts_with("/dev/");
  if (IsSpecifier(out)) {
    if (format != Format::kArk) options.Refuse({"format"}, "when OUT is a Kaldi table");
    format = Format::kArk;
  } else if (format == Format::kByName) {
    format = extension == ".npy" ? Format::kNpy : extension == ".ark" ? Format::kArk : Format::kTsv;
    if (format == Format::kTsv && is_file && extension != ".tsv" && extension != ".txt") {
      FailUsage("expected OUT to end in .tsv, .npy or .ark, or else --format; found {}", out);
    }
  }
  if (format == Format::kArk) options.Refuse({"guard-formulas"}, "on a Kaldi archive");
  if (format != Format::kNpy) {
    options.Refuse({"names"}, "unless the format is npy");
  } else if (names.empty()) {
    if (!is_file) FailUsage("an npy file holds no names, so a pipe needs --names=FILE");
    names = WithoutGz(out).replace_extension(".names.txt");
  } else if (std::filesystem::weakly_canonical(names) == std::filesystem::weakly_canonical(out)) {
    FailUsage("--names must differ from OUT");
  }
}

void ExportVectors(const std::string& model_file, const std::string& out, ExportOptions options) {
  const NamedModel named = NamedModel::Read(model_file);
  const NamedVectors vectors = ChooseVectors(named, options.table);
  const std::span<const std::string> inputs(&model_file, 1);
  if (options.format == Format::kArk) {
    // As in Kaldi, a table that is given by a specifier is replaced.
    const bool is_table = IsSpecifier(out);
    const WriteSpecifier specifier = is_table ? WriteSpecifier::Parse(out) : WriteSpecifier{out};
    CheckNotAnInput(specifier.archive, inputs);
    CheckNotAnInput(specifier.script, inputs);
    ArchiveWriter archive(specifier,
                          is_table || options.overwrite ? IfExists::kReplace : IfExists::kFail);
    WriteArk(vectors, archive);
  } else {
    Output output = OpenDataOutput(out, inputs, options.overwrite);
    if (options.format == Format::kTsv) {
      WriteTsv(vectors, options.cells, output);
    } else {
      Output names = OpenDataOutput(options.names, inputs, options.overwrite);
      WriteNpy(vectors, output);
      for (const std::string& name : vectors.names) names.Write(options.cells(name) + "\n");
      // A full disk must not leave new names beside old vectors.
      output.Flush();
      names.Commit();
      Log("Wrote the names to {}", names.name());
    }
    output.Commit();
  }
  Log("Wrote {} vectors of {} numbers to {}", vectors.names.size(), vectors.width, out);
}

}  // namespace hone::kge
