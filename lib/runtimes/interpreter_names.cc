#include "runtimes/interpreter_names.h"

#include <algorithm>

namespace hotstack {
namespace {

constexpr uint32_t kSiteSightingsToSettle = 2;
// In one stop. The callers of so many different functions will not return soon.
constexpr size_t kMostUnsettledSites = 32;
constexpr size_t kMostKnownSites = 1 << 15;
constexpr uint64_t kSourceGrain = 64;

}  // namespace

bool SiteNamer::Known::is_settled() const { return sightings >= kSiteSightingsToSettle && !fickle; }

std::shared_ptr<const SiteNamer::Settled> SiteNamer::settled() {
  if (!settled_) {
    auto settled = std::make_shared<Settled>();
    for (const auto& [site, known] : known_) {
      if (known.is_settled()) settled->push_back(site);
    }
    settled_ = std::move(settled);
  }
  return settled_;
}

void SiteNamer::copy_unsettled(const CallReader& reader, std::span<const ScriptCall> calls,
                               const Settled& settled, Reading& reading) {
  std::vector<CallSite> done;
  for (const ScriptCall& call : calls) {
    if (done.size() == kMostUnsettledSites) break;
    if (std::ranges::binary_search(settled, call.site) || std::ranges::count(done, call.site) > 0) {
      continue;
    }
    done.push_back(call.site);
    reader.name(reading, call.site);
  }
}

bool SiteNamer::catch_up(const CallReader& reader, const CallSite& site, Reading& reading) {
  std::vector<AddressRange> sources;
  reading.log_to(sources);
  const std::optional<Frame> frame = reader.name(reading, site);
  Known& known = known_[site];
  const bool was_settled = known.is_settled();
  const bool same = frame && known.sightings > 0 && *frame == known.frame;
  if (!same) known.fickle = known.sightings > 0;
  if (frame && !same) {
    known.frame = *frame;
    known.place = frame->function.empty() ? std::nullopt : std::optional(host_.place({*frame}));
    known.sources = coarsen(std::move(sources), kSourceGrain);
  }
  if (frame) known.sightings = std::min(known.sightings + 1, kSiteSightingsToSettle);
  if (known.is_settled() != was_settled) settled_.reset();
  return same || (frame && !was_settled);
}

std::optional<std::vector<std::optional<PlaceId>>> SiteNamer::name(
    const CallReader& reader, std::span<const ScriptCall> calls, const CopiedMemory& copy) {
  if (known_.size() > kMostKnownSites) {
    known_.clear();
    settled_.reset();
  }
  std::vector<CallSite> sites;
  sites.reserve(calls.size());
  for (const ScriptCall& call : calls) sites.push_back(call.site);
  std::ranges::sort(sites);
  sites.erase(std::unique(sites.begin(), sites.end()), sites.end());

  std::vector<std::vector<AddressRange>> sources(sites.size());
  for (size_t i = 0; i < sites.size(); ++i) {
    const auto known = known_.find(sites[i]);
    if (known != known_.end() && known->second.is_settled()) sources[i] = known->second.sources;
  }
  const TargetMemory target = host_.memory();
  std::vector<CopiedMemory> later = copy_together(target, sources);
  bool sound = true;
  for (size_t i = 0; i < sites.size(); ++i) {
    Reading reading(later[i], target);
    reading.prefer(copy);
    sound = catch_up(reader, sites[i], reading) && sound;
  }
  if (!sound) return std::nullopt;

  std::vector<std::optional<PlaceId>> places;
  places.reserve(calls.size());
  for (const ScriptCall& call : calls) places.push_back(known_.at(call.site).place);
  return places;
}

}  // namespace hotstack
