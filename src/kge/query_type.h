#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/host_device.h"
#include "kge/triple.h"

namespace hone::kge {

// Written as one character a slot: a letter is given, `_` is predicted and `^` stands for anything.
// A trailing number k, as in `sp_2`, widens the answers to all that lies within k steps.
struct QueryType {
  static constexpr int kNoSlot = -1;

  Slot target = kObject;
  int wildcard = kNoSlot;
  int hops = 1;

  // Throws a UsageError that lists the valid names.
  static QueryType Parse(std::string_view name);
  std::string Name() const;

  HONE_HOST_DEVICE constexpr bool IsGiven(int slot) const {
    return slot != target && slot != wildcard;
  }
  HONE_HOST_DEVICE constexpr bool HasWildcard() const { return wildcard != kNoSlot; }
  HONE_HOST_DEVICE constexpr bool PredictsRelation() const { return target == kRelation; }
  // A path needs an entity at both ends: `sp_`, `_po`, `s^_` and `_^o`.
  constexpr bool CanHop() const {
    return !PredictsRelation() && (!HasWildcard() || wildcard == kRelation);
  }
  // The type that has the same keys and is scored in the same way.
  HONE_HOST_DEVICE constexpr QueryType OneHop() const { return {target, wildcard, 1}; }

  bool operator==(const QueryType&) const = default;
};

inline constexpr QueryType kObjectQuery = {kObject};      // sp_
inline constexpr QueryType kSubjectQuery = {kSubject};    // _po
inline constexpr QueryType kRelationQuery = {kRelation};  // s_o

// sp_ _po s_o s^_ _^o ^p_ _p^ s_^ ^_o
inline constexpr std::array<QueryType, 9> kQueryTypes = {{kObjectQuery,
                                                          kSubjectQuery,
                                                          kRelationQuery,
                                                          {kObject, kRelation},
                                                          {kSubject, kRelation},
                                                          {kObject, kSubject},
                                                          {kSubject, kObject},
                                                          {kRelation, kObject},
                                                          {kRelation, kSubject}}};

}  // namespace hone::kge
