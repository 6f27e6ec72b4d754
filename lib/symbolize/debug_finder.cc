#include "symbolize/debug_finder.h"

#include <fmt/format.h>

#include <utility>

#include "elf/debug_links.h"
#include "os/parse.h"
#include "os/verbose.h"

namespace hotstack {
namespace {

const std::string kSystemDebugDir = "/usr/lib/debug";

// With its last slash.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::unique_ptr<ElfFile> as_elf(Fd file) {
  return ElfFile::open(std::make_shared<const Fd>(std::move(file)));
}

}  // namespace

DebugFinder::DebugFinder(const ModuleSource& source, DebugSearch search)
    : path_(source.path), target_root_(source.root), search_(std::move(search)) {}

void DebugFinder::add_in_roots(Places& places, const std::string& path) const {
  if (target_root_) places.push_back({target_root_.get(), path});
  places.push_back({nullptr, path});
}

void DebugFinder::add_in_directories(Places& places, const std::string& path) const {
  for (const std::string& directory : search_.directories) {
    places.push_back(
        {nullptr, fmt::format("{}{}{}", directory, path.starts_with('/') ? "" : "/", path)});
  }
}

void DebugFinder::add_by_build_id(Places& places, const std::string& id) const {
  if (id.size() <= 2) return;
  const std::string path = fmt::format("/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2));
  add_in_roots(places, kSystemDebugDir + path);
  add_in_directories(places, path);
  add_in_directories(places, kSystemDebugDir + path);  // an unpacked package
  add_in_directories(places, id + "/debuginfo");       // a debuginfod client's cache
}

Result<Fd> DebugFinder::open(const Place& place) {
  Result<Fd> file = place.root != nullptr ? place.root->open_regular(place.path)
                                          : reopen_regular(Fd::open(place.path, O_PATH));
  if (!file) {
    verbose("debug file {}{}: {}", place.path, place.root != nullptr ? " in the target's root" : "",
            file.error().text());
  }
  return file;
}

void DebugFinder::complain(const std::string& text) {
  if (complaint_.empty()) complaint_ = text;
}

// A file that is not `worthwhile` is passed over in silence.
std::unique_ptr<ElfFile> DebugFinder::first_match(const Places& places, const std::string& id,
                                                  const Check& matches, const Check& worthwhile) {
  std::string refusal;
  const auto try_place = [&](const Place& place) -> std::unique_ptr<ElfFile> {
    auto descriptor = open(place);
    if (!descriptor) return nullptr;
    auto file = as_elf(std::move(*descriptor));
    const bool damaged = !file || file->damaged();
    const bool adds_nothing = !damaged && !worthwhile(*file);
    const bool taken = !damaged && !adds_nothing && matches(*file);
    const char* fault = damaged        ? "is damaged"
                        : adds_nothing ? "adds nothing"
                                       : "is from another build";
    verbose("debug file {}: {}", place.path, taken ? "taken" : fault);
    if (adds_nothing) return nullptr;
    if (taken) {
      found_at_ = place;
      return file;
    }
    if (refusal.empty()) {
      refusal = fmt::format("{} {}, and was not used", place.path, fault);
    }
    return nullptr;
  };
  for (const Place& place : places) {
    if (auto file = try_place(place)) return file;
  }
  if (const auto path = search_.download && !id.empty() ? search_.download(id) : std::nullopt) {
    if (auto file = try_place({nullptr, *path})) return file;
  }
  complain(refusal);
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFinder::find_debug_file(const ElfFile& module) {
  const std::string& id = module.build_id();
  const auto link = debug_link(module);
  if (id.empty() && !link) return nullptr;

  Places places;
  add_by_build_id(places, id);
  const std::string folder = folder_of(path_);
  if (link) {
    const std::string name(base_name(link->name));
    add_in_roots(places, folder + name);
    add_in_roots(places, folder + ".debug/" + name);
    add_in_roots(places, kSystemDebugDir + folder + name);
    // /lib is a link to /usr/lib on most systems, and a package may know the file by either.
    if (folder.starts_with("/usr/"))
      add_in_roots(places, kSystemDebugDir + folder.substr(4) + name);
    add_in_directories(places, name);
    add_in_directories(places, folder + name);
  }
  const std::string own_name(base_name(path_));
  add_in_directories(places, own_name + ".debug");
  add_in_directories(places, own_name);  // a copy from before it was stripped

  const auto matches = [&](const ElfFile& file) {
    return id.empty() ? debug_link_crc(file) == link->crc : file.build_id() == id;
  };
  // The link may have the module's own name, and so lead back to it.
  const auto worthwhile = [&](const ElfFile& file) {
    if (id.empty() && file.contents().size() > search_.largest_checksummed) return false;
    return has_dwarf(file) || (has_full_symbols(file) && !has_full_symbols(module));
  };
  return first_match(places, id, matches, worthwhile);
}

std::unique_ptr<ElfFile> DebugFinder::find_supplement(const ElfFile& file) {
  const auto link = supplement_link(file);
  if (!link) return nullptr;
  Places places;
  if (link->path.starts_with('/')) {
    add_in_roots(places, link->path);
  } else if (found_at_) {
    places.push_back({found_at_->root, folder_of(found_at_->path) + link->path});
  } else {
    add_in_roots(places, folder_of(path_) + link->path);
  }
  // A relative path counts from the debug file's real place, not from its link in .build-id.
  if (const size_t dwz = link->path.find(".dwz/"); dwz != std::string::npos) {
    const std::string path = "/" + link->path.substr(dwz);
    add_in_roots(places, kSystemDebugDir + path);
    add_in_directories(places, path);
    add_in_directories(places, kSystemDebugDir + path);
  }
  add_by_build_id(places, link->id);
  add_in_directories(places, std::string(base_name(link->path)));

  auto found = first_match(
      places, link->id,
      [&](const ElfFile& other) { return !link->id.empty() && supplement_id(other) == link->id; },
      [](const ElfFile&) { return true; });
  if (!found) {
    complain(
        fmt::format("{}, which has a part of its debug information, was not found; name its "
                    "folder with --debug-dir",
                    link->path));
  }
  return found;
}

void DebugFinder::find_split_file(const SplitUnitLink& link,
                                  const DebugInfo::SplitFileTaker& take) {
  bool refused = false;
  const auto open_split = [&](const Place& place) -> std::shared_ptr<SplitFile> {
    auto descriptor = open(place);
    if (!descriptor) return nullptr;
    refused = true;
    auto file = as_elf(std::move(*descriptor));
    return file ? std::make_shared<SplitFile>(std::move(file)) : nullptr;
  };

  Places places;
  add_in_roots(places, path_ + ".dwp");
  add_in_roots(places, kSystemDebugDir + path_ + ".dwp");
  add_in_directories(places, std::string(base_name(path_)) + ".dwp");
  for (const Place& place : places) {
    const auto [package, fresh] = packages_.try_emplace(place);
    if (fresh) package->second = open_split(place);
    if (package->second && take(package->second)) return;
  }

  const std::string name(base_name(link.path));
  places.clear();
  add_in_roots(places, link.path.starts_with('/') ? link.path : link.directory + "/" + link.path);
  add_in_roots(places, folder_of(path_) + link.path);
  add_in_roots(places, folder_of(path_) + name);
  add_in_directories(places, link.path);
  add_in_directories(places, name);
  for (const Place& place : places) {
    if (const auto file = open_split(place); file && take(file)) return;
  }
  complain(
      fmt::format("{}, which has its inlined calls, {}; name the right folder with --debug-dir",
                  link.path, refused ? "is damaged or from another build" : "was not found"));
}

}  // namespace hotstack
