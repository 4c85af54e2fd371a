#include "kge/seeded_split.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/random.h"
#include "kge/sieve.h"
#include "kge/spelling.h"

namespace hone::kge {
namespace {

constexpr double kDefaultFraction = 0.05;
// More would make each validation slower, and hardly more exact.
constexpr int64_t kMostByDefault = 20'000;
// The first lots that are tried start with so many zero bits, and the next with one fewer.
constexpr int kFirstLotsZeros = 6;

// Triples with the same lot go to the same split, and low lots are held out first.
struct Ticket {
  uint64_t lot;
  int64_t position;
};

// Calls `visit` for each run of equal lots, in order.
template <class Visit>
void ForEachLot(std::span<Ticket> tickets, const Visit& visit) {
  std::ranges::sort(tickets, {}, &Ticket::lot);
  for (auto begin = tickets.begin(); begin != tickets.end();) {
    const auto end = std::find_if(begin, tickets.end(),
                                  [&](const Ticket& ticket) { return ticket.lot != begin->lot; });
    visit(std::span(begin, end));
    begin = end;
  }
}

std::vector<uint64_t> HashNames(const std::vector<std::string>& names, uint64_t key) {
  std::vector<uint64_t> hashes;
  hashes.reserve(names.size());
  for (const std::string& name : names) {
    const std::string usual = UsualSpelling(name);
    hashes.push_back(HashBytes(usual.data(), usual.size(), key));
  }
  return hashes;
}

std::vector<Ticket> DrawLots(const Graph& graph, uint64_t seed) {
  const Random random(seed, "graph split");
  const std::vector<uint64_t> entities = HashNames(graph.entities, random.Bits(0));
  const std::vector<uint64_t> relations = HashNames(graph.relations, random.Bits(1));
  Sieve links(graph.train.size());
  links.Add(graph.train,
            [](const Triple& link) { return Triple{link.subject, kNoId, link.object}; });
  const std::vector<bool> may_be_reversed = links.MayHold(
      graph.train, [](const Triple& link) { return Triple{link.object, kNoId, link.subject}; });
  // The triples of a pair that is linked both ways share its lot. Others draw one each.
  const auto own_lot = [&](const Ticket& ticket) {
    return MixBits(ticket.lot + relations[graph.train[ticket.position].relation]);
  };
  std::vector<Ticket> tickets(graph.train.size());
  auto sure = tickets.begin();
  auto unsure = tickets.end();
  for (int64_t position = 0; position < std::ssize(graph.train); ++position) {
    const Triple& triple = graph.train[position];
    const Ticket ticket = {MixBits(entities[triple.subject] + entities[triple.object]), position};
    if (may_be_reversed[position]) {
      *--unsure = ticket;
    } else {
      *sure++ = {own_lot(ticket), position};
    }
  }
  ForEachLot({unsure, tickets.end()}, [&](std::span<Ticket> pair) {
    const auto subject = [&](const Ticket& ticket) { return graph.train[ticket.position].subject; };
    if (std::ranges::count(pair, subject(pair[0]), subject) < std::ssize(pair)) return;
    for (Ticket& ticket : pair) ticket.lot = own_lot(ticket);
  });
  return tickets;
}

// How often each name still occurs in train.
class Uses {
 public:
  explicit Uses(const Graph& graph)
      : triples_(graph.train),
        entities_(graph.entities.size()),
        relations_(graph.relations.size()) {
    for (const Triple& triple : triples_) Change(triple, 1);
  }

  // Takes the triples out of train, unless that would take a name out with them.
  bool Release(std::span<const Ticket> group) {
    bool names_remain = true;
    for (const Ticket& ticket : group) names_remain &= Change(triples_[ticket.position], -1);
    if (names_remain) return true;
    for (const Ticket& ticket : group) Change(triples_[ticket.position], 1);
    return false;
  }

 private:
  bool Change(const Triple& triple, int step) {
    return std::min({entities_[triple.subject] += step, relations_[triple.relation] += step,
                     entities_[triple.object] += step}) > 0;
  }

  const std::vector<Triple>& triples_;
  std::vector<int64_t> entities_;
  std::vector<int64_t> relations_;
};

struct Quota {
  Quota(GraphSplit held_out, std::optional<double> fraction, int64_t triples)
      : split(held_out), wanted(std::llround(fraction.value_or(kDefaultFraction) * triples)) {
    if (!fraction) wanted = std::min(wanted, kMostByDefault);
    if (fraction != 0) wanted = std::max<int64_t>(wanted, 1);
  }
  double Filled() const { return wanted == 0 ? 1 : static_cast<double>(taken) / wanted; }

  GraphSplit split;
  int64_t wanted;
  int64_t taken = 0;
};

}  // namespace

void SplitWithSeed(Graph& graph, const GraphOptions& options, uint64_t seed) {
  if (options.valid_fraction.value_or(kDefaultFraction) +
          options.test_fraction.value_or(kDefaultFraction) >=
      1) {
    FailUsage("--valid-fraction and --test-fraction must leave something to train on");
  }
  const int64_t total = std::ssize(graph.train);
  Quota quotas[] = {{GraphSplit::kValid, options.valid_fraction, total},
                    {GraphSplit::kTest, options.test_fraction, total}};
  std::vector<GraphSplit> places(total, GraphSplit::kTrain);
  std::vector<Ticket> tickets = DrawLots(graph, seed);
  Uses uses(graph);
  const auto emptiest = [&] { return std::ranges::min_element(quotas, {}, &Quota::Filled); };
  // The quotas are usually filled from the lowest few lots, so only those are sorted.
  std::span<Ticket> left = tickets;
  for (int zeros = kFirstLotsZeros; zeros >= 0 && emptiest()->Filled() < 1; --zeros) {
    const std::span<Ticket> higher = std::ranges::partition(
        left, [&](const Ticket& ticket) { return ticket.lot <= UINT64_MAX >> zeros; });
    ForEachLot(left.first(left.size() - higher.size()), [&](std::span<const Ticket> group) {
      Quota& quota = *emptiest();
      if (quota.Filled() >= 1 || !uses.Release(group)) return;
      quota.taken += std::ssize(group);
      for (const Ticket& ticket : group) places[ticket.position] = quota.split;
    });
    left = higher;
  }
  size_t kept = 0;
  for (int64_t i = 0; i < total; ++i) {
    if (places[i] == GraphSplit::kTrain) {
      graph.train[kept++] = graph.train[i];
    } else {
      graph[places[i]].push_back(graph.train[i]);
    }
  }
  graph.train.resize(kept);
  graph.split_seed = seed;
  for (const Quota& quota : quotas) {
    if (quota.taken >= quota.wanted) continue;
    Warn("The {} split has {} triples rather than {}: the others keep a name in train",
         SplitName(quota.split), quota.taken, quota.wanted);
  }
}

}  // namespace hone::kge
