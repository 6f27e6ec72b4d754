#include "runtimes/interpreter_names.h"

#include <algorithm>
#include <utility>

namespace hotstack {
namespace {

constexpr uint32_t kSiteSightingsToSettle = 2;
// In one stop. The callers of so many different functions will not return soon.
constexpr size_t kMostUnsettledSites = 32;
constexpr size_t kMostKnownSites = 1 << 15;
constexpr uint64_t kSourceGrain = 64;

}  // namespace

bool SiteNamer::KnownCode::is_settled() const {
  return sightings >= kSiteSightingsToSettle && !fickle;
}

std::shared_ptr<const SiteNamer::Settled> SiteNamer::settled() {
  if (!settled_) {
    auto settled = std::make_shared<Settled>();
    for (const auto& [code, known] : codes_) {
      if (known.is_settled()) settled->push_back(code);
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
    if (std::ranges::binary_search(settled, call.site.owner()) ||
        std::ranges::count(done, call.site) > 0) {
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
  KnownCode& code = codes_[site.owner()];
  const bool was_settled = code.is_settled();
  const size_t name = frame ? hash_of(frame->function, frame->file) : 0;
  const bool same = frame && name == code.name;
  if (!same) code.fickle = code.sightings > 0;
  if (frame) {
    code.name = name;
    if (std::exchange(code.last_sample, sample_) != sample_) {
      code.sightings = std::min(code.sightings + 1, kSiteSightingsToSettle);
    }
  }
  if (code.is_settled() != was_settled) settled_.reset();
  if (!frame || (was_settled && !same)) return false;

  KnownSite& known = sites_[site];
  if (known.sources.empty() || *frame != known.frame) {
    const auto place =
        frame->function.empty() ? std::nullopt : std::optional(host_.place({*frame}));
    known = {*frame, place, coarsen(std::move(sources), kSourceGrain)};
  }
  return true;
}

std::optional<std::vector<std::optional<PlaceId>>> SiteNamer::name(
    const CallReader& reader, std::span<const ScriptCall> calls, const CopiedMemory& copy) {
  ++sample_;
  if (std::max(sites_.size(), codes_.size()) > kMostKnownSites) {
    codes_.clear();
    sites_.clear();
    settled_.reset();
  }
  std::vector<CallSite> sites;
  sites.reserve(calls.size());
  for (const ScriptCall& call : calls) sites.push_back(call.site);
  std::ranges::sort(sites);
  sites.erase(std::unique(sites.begin(), sites.end()), sites.end());

  std::vector<std::vector<AddressRange>> sources(sites.size());
  for (size_t i = 0; i < sites.size(); ++i) {
    const auto known = sites_.find(sites[i]);
    if (known != sites_.end()) sources[i] = known->second.sources;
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
  for (const ScriptCall& call : calls) places.push_back(sites_.at(call.site).place);
  return places;
}

}  // namespace hotstack
