#include "kge/line_reader.h"

#include <boost/locale/encoding_utf.hpp>
#include <utility>

#include "base/text.h"
#include "kge/spelling.h"

namespace hone::kge {
namespace {

bool IsUtf8(std::string_view text) {
  char all_bits = 0;
  for (const char byte : text) all_bits |= byte;
  if ((all_bits & 0x80) == 0) return true;
  // The conversion leaves out what is not valid.
  return boost::locale::conv::utf_to_utf<char>(text.begin(), text.end()) == text;
}

}  // namespace

bool LineReader::Next() {
  if (std::exchange(put_back_, false)) return true;
  if (unread_.empty()) {
    if (!input_.ReadLine(buffer_)) return false;
    unread_ = buffer_;
  }
  line_ = unread_.substr(0, unread_.find('\r'));
  unread_.remove_prefix(std::min(line_.size() + 1, unread_.size()));
  ++number_;
  CheckIsText();
  return true;
}

bool LineReader::NextFilled() {
  while (Next()) {
    if (!TrimName(line_).empty()) return true;
  }
  return false;
}

std::string LineReader::Place(int64_t line_number) const {
  return fmt::format("{}, line {}", name(), line_number);
}

void LineReader::CheckIsText() const {
  if (line_.find('\0') == std::string_view::npos && IsUtf8(line_)) return;
  Fail(
      "{}: expected UTF-8 text, found {}; save it as UTF-8, or give a command that unpacks or "
      "converts it, such as 'iconv -f windows-1252 FILE |' or 'iconv -f utf-16 FILE |'",
      Place(), Excerpt(line_));
}

}  // namespace hone::kge
