#include <map>

#include "base/error.h"
#include "io/table_entries.h"

namespace hone {
namespace {

// Reads no further into the table than a look-up needs.
class LazyIndex : public TableIndex {
 public:
  LazyIndex(const ReadSpecifier& specifier, const ValueReader& read)
      : specifier_(specifier), places_(specifier, read) {
    if (specifier.script) {
      script_ = specifier.name.Open();
    } else {
      archive_ = std::make_unique<ArchiveEntries>(specifier, read);
    }
  }

  const std::any* Find(const std::string& key) override {
    if (key != asked_) MoveTo(key);
    return found_ != nullptr && found_->has_value() ? found_ : nullptr;
  }

 private:
  // A value is kept only if it has no place from which to read it again.
  struct Slot {
    std::string place;
    std::any value;
  };

  void MoveTo(const std::string& key) {
    if (specifier_.called_sorted) {
      if (key < asked_) {
        Fail("{}: the option cs promises look-ups in order, but {} comes after {}", name(), key,
             asked_);
      }
      slots_.erase(slots_.begin(), slots_.lower_bound(key));
    }
    asked_ = key;
    found_ = &value_;
    value_.reset();
    while (!slots_.contains(key) && !(specifier_.sorted && last_read_ > key) && ReadSlot()) {
    }
    const auto at = slots_.find(key);
    if (at == slots_.end() || value_.has_value()) return;
    Slot& slot = at->second;
    if (!slot.place.empty()) {
      value_ = places_.Read(key, slot.place);
    } else if (!slot.value.has_value()) {
      Fail("{}: the option o promises one look-up of each key, but {} comes again", name(), key);
    } else if (specifier_.once) {
      value_.swap(slot.value);
    } else {
      found_ = &slot.value;
    }
  }

  bool ReadSlot() {
    TableEntry entry;
    Slot slot;
    if (!(script_ ? ReadScriptLine(*script_, entry.key, slot.place) : archive_->Next(entry))) {
      return false;
    }
    if (specifier_.sorted && entry.key < last_read_) {
      Fail("{}: the option s promises sorted keys, but {} comes after {}", name(), entry.key,
           last_read_);
    }
    if (slots_.contains(entry.key))
      Fail("{}: expected each key once, found {} again", name(), entry.key);
    last_read_ = entry.key;
    if (specifier_.called_sorted && entry.key < asked_) return true;
    if (archive_) slot.place = archive_->LastPlace();
    if (slot.place.empty()) slot.value.swap(entry.value);
    if (entry.key == asked_) value_.swap(entry.value);
    slots_.emplace(entry.key, std::move(slot));
    return true;
  }

  const std::string& name() const { return specifier_.name.source; }

  ReadSpecifier specifier_;
  PlaceReader places_;
  std::unique_ptr<Input> script_;
  std::unique_ptr<ArchiveEntries> archive_;
  std::map<std::string, Slot> slots_;
  std::string last_read_;
  std::string asked_;
  std::any value_;
  const std::any* found_ = nullptr;
};

}  // namespace

std::unique_ptr<TableIndex> IndexTable(const ReadSpecifier& specifier, const ValueReader& read) {
  return std::make_unique<LazyIndex>(specifier, read);
}

}  // namespace hone
