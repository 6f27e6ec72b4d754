#include "modules/module_cache.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "os/limits/spare_memory.h"
#include "os/parse.h"
#include "os/verbose.h"
#include "symbolize/debug_finder.h"

namespace hotstack {
namespace {

constexpr Nanos kFilePatience = std::chrono::milliseconds(300);
// Each try at a file on a slow filesystem costs the sampler that patience.
constexpr int kMostTries = 3;
constexpr uint64_t kLargestImage = 256 << 20;
constexpr std::string_view kElfMagic = "\177ELF";

// How a file was reached: through the mapping itself, by a name that the kernel says it still has,
// or by one that may be another file's.
enum class Via { mapping, present_name, other_name };

// GNU ld leaves the names of local symbols out of the build-id, so two builds can differ in those
// alone.
size_t hash_symbol_names(const ElfFile& file) {
  constexpr size_t kMostHashed = 4 << 20;
  const Section* names = file.section(".strtab");
  return names == nullptr ? 0 : std::hash<std::string_view>()(names->bytes.substr(0, kMostHashed));
}

bool has_build_id_in_header(const ElfFile& file) {
  const std::string header = fmt::format(
      "{:02x}", fmt::join(std::span(reinterpret_cast<const uint8_t*>(file.fingerprint().data()),
                                    file.fingerprint().size()),
                          ""));
  return !file.build_id().empty() && header.find(file.build_id()) != std::string::npos;
}

// Fills in the file if `candidate` is the one that is mapped.
bool adopt(std::string_view route, Result<Fd> candidate, Via via, const MappedFile& mapped,
           LoadedModule::Opened& opened) {
  struct stat info {};
  opened.source.out_of_descriptors |= !candidate && candidate.error().code == EMFILE;
  const auto conclude = [&](bool taken, std::string_view why) {
    verbose("{}: {}: {}", mapped.code.path, route, why);
    return taken;
  };
  if (!candidate) return conclude(false, candidate.error().text());
  if (fstat(candidate->get(), &info) != 0) return conclude(false, Errno{}.text());
  auto fd = std::make_shared<const Fd>(std::move(*candidate));
  std::unique_ptr<ElfFile> file = ElfFile::open(fd);
  if (!file) return conclude(false, "not an ELF file for this machine");
  // On overlayfs and btrfs, `maps` and stat can give different numbers for one file.
  const bool same_inode = info.st_ino == mapped.code.inode;
  const bool same_device = info.st_dev == mapped.code.device;
  const bool same_header = mapped.header.starts_with(file->fingerprint());
  // A build-id does not vouch for the symbols (see above), so it only backs up a present name.
  const bool same_build = via == Via::present_name && same_header && has_build_id_in_header(*file);
  if (via != Via::mapping && !same_build && !(same_inode && (same_device || same_header)))
    return conclude(false, "not the file that is mapped");
  opened.names_hash = hash_symbol_names(*file);
  opened.source.file = std::move(fd);
  opened.file = std::move(file);
  return conclude(true, "taken");
}

// The loaded parts of the file, from memory: enough for unwinding, and all there is of the vdso.
std::string copy_image(const MappedFile& mapped) {
  std::string image;
  for (const Mapping& part : mapped.parts) {
    if (!part.readable || part.offset > kLargestImage || part.range.size() > kLargestImage)
      continue;
    // The source keeps one copy, and the sampler and the namer one each.
    if (!may_spend_memory(3 * part.range.size())) return "";
    const std::string bytes = mapped.process->read_bytes(mapped.tid, part.range);
    // Where two mappings share a page, the later one is the one that may have been written to.
    if (image.size() < part.offset) image.resize(part.offset);
    image.append(bytes, std::min(image.size() - part.offset, bytes.size()));
  }
  return image;
}

// Without process_vm_readv only the pages that a process has touched can be read. The kernel gives
// every process the same vdso, so ours has the rest.
void complete_vdso(const MappedFile& mapped, std::string& image) {
  if (mapped.code.path != "[vdso]" || image.size() >= mapped.code.range.size()) return;
  for (const Mapping& own : parse_maps(read_file("/proc/self/maps").value_or(""))) {
    if (own.path != "[vdso]" || own.range.size() != mapped.code.range.size()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::string_view whole(reinterpret_cast<const char*>(own.range.start.value),
                                 own.range.size());
    if (whole.starts_with(image)) image = whole;
  }
}

LoadedModule::Opened open_module(const MappedFile& mapped) {
  const Mapping& code = mapped.code;
  const ProcDir& dir = mapped.process->dir();
  LoadedModule::Opened opened{.source = {code.path}};
  if (auto root = mapped.process->open_root(mapped.tid)) {
    opened.source.root = std::make_shared<RootDir>(std::move(*root));
  }
  const auto via_mapping = [&] {
    return adopt("the file of the mapping", open_mapping(mapped), Via::mapping, mapped, opened);
  };
  const auto via_root = [&] {
    const auto& root = opened.source.root;
    return root && adopt("in the target's root", root->open_regular(code.path),
                         code.deleted ? Via::other_name : Via::present_name, mapped, opened);
  };
  const auto via_program = [&] {
    const auto program = dir.open_file(task_path(mapped.tid, "exe"), O_PATH);
    const bool is_program =
        dir.read_link(task_path(mapped.tid, "exe")).value_or("").starts_with(code.path);
    return adopt("as its program", reopen_regular(program),
                 is_program ? Via::present_name : Via::other_name, mapped, opened);
  };
  // The process may have ended since its stack was copied, and its root with it.
  const auto via_our_root = [&] {
    const auto root = RootDir::open("/");
    return root &&
           adopt("in our own root", root->open_regular(code.path), Via::other_name, mapped, opened);
  };
  const bool found =
      code.inode != 0 && (via_mapping() || via_root() || via_program() || via_our_root());
  if (!found && mapped.header.starts_with(kElfMagic)) {
    verbose("{}: copied from memory", code.path);
    opened.source.image = copy_image(mapped);
    complete_vdso(mapped, opened.source.image);
    opened.source.image_address = mapped.parts.empty() ? 0 : mapped.parts[0].range.start.value;
    opened.file = opened.source.open();
  }
  opened.fingerprint = opened.file ? opened.file->fingerprint() : mapped.header;
  return opened;
}

// Adds the ways to unwind the module where it has no .eh_frame.
LoadedModule::Opened with_other_tables(LoadedModule::Opened opened,
                                       const std::vector<std::string>& debug_directories,
                                       LanguageTableFinder find_table) {
  // The sampler finds the debug file itself, so it must not have to read all of a large one.
  constexpr uint64_t kLargestChecksummed = 32 << 20;
  if (!opened.file) return opened;
  opened.source.find_table = find_table;
  opened.language_table = find_table(*opened.file);
  if (opened.language_table) {
    verbose("{}: has a table of functions from its language", opened.source.path);
  }
  const DebugSearch search{.directories = debug_directories,
                           .largest_checksummed = kLargestChecksummed};
  opened.find_debug_file = [finder = DebugFinder(opened.source, search),
                            file = opened.file.get()]() mutable {
    return finder.find_debug_file(*file);
  };
  return opened;
}

}  // namespace

Result<Fd> open_mapping(const MappedFile& mapped) {
  return mapped.process->open_mapped(mapped.tid, mapped.code);
}

std::unique_ptr<ElfFile> open_mapped_elf(MappedFile mapped) {
  if (mapped.parts.empty() || mapped.parts[0].offset != 0) return nullptr;
  const Address start = mapped.parts[0].range.start;
  mapped.header = mapped.process->read_header(mapped.tid, start, ElfFile::kFingerprintSize);
  return open_module(mapped).file;
}

// Each container has its own inode for the same library, which is read and named only once. The
// fingerprint tells a stripped copy from a whole one.
std::shared_ptr<LoadedModule> ModuleCache::share_by_build(
    const std::shared_ptr<LoadedModule>& module) {
  if (module->build_id().empty() || !module->source()->file) return module;
  std::weak_ptr<LoadedModule>& slot =
      by_build_[fmt::format("{}/{}/{}/{}", base_name(module->source()->path), module->build_id(),
                            module->names_hash(), module->fingerprint())];
  std::shared_ptr<LoadedModule> first = slot.lock();
  if (!first || first->stalled()) {
    slot = module;
  } else if (first->path() == module->path()) {
    return first;
  } else {
    module->share_file_of(*first);
  }
  return module;
}

int ModuleCache::stalls_passed() const {
  int count = 0;
  for (const auto& [device, filesystem] : filesystems_) count += filesystem->stalls_passed();
  return count;
}

std::vector<std::shared_ptr<LoadedModule>> ModuleCache::take_unused() {
  constexpr int kKeptUnused = 32;
  std::vector<std::shared_ptr<LoadedModule>> taken;
  if (!std::exchange(has_grown_, false)) return taken;
  int unused = 0;
  for (size_t i = held_.size(); i-- > 0;) {
    std::shared_ptr<LoadedModule>& held = held_[i];
    // One that has stalled is kept, so that its file is not tried again and again.
    const bool idle = held.use_count() == 1 && held->loaded() && !held->stalled();
    if (idle && ++unused > kKeptUnused) taken.push_back(std::move(held));
  }
  if (taken.empty()) return taken;
  std::erase(held_, nullptr);
  const auto is_taken = [&](const auto& entry) {
    return std::ranges::find(taken, entry.second.lock()) != taken.end();
  };
  std::erase_if(modules_, is_taken);
  std::erase_if(by_build_, is_taken);
  return taken;
}

std::shared_ptr<LoadedModule> ModuleCache::load(const MappedFile& mapped) {
  std::shared_ptr<LoadedModule> module = open(mapped);
  const auto place = std::ranges::find(held_, module);
  if (place != held_.end()) std::rotate(place, place + 1, held_.end());
  return module;
}

std::shared_ptr<LoadedModule> ModuleCache::open(const MappedFile& mapped) {
  const Mapping& code = mapped.code;
  const Key key{code.device, code.inode, code.path};
  const auto find = [&](auto&& matches) -> std::shared_ptr<LoadedModule> {
    for (auto [it, end] = modules_.equal_range(key); it != end; ++it) {
      if (auto module = it->second.lock(); matches(*module)) return module;
    }
    return nullptr;
  };
  // An inode's number comes back when a file is deleted and another is made.
  std::shared_ptr<LoadedModule> known = find([&](const LoadedModule& module) {
    if (!module.has_file()) return module.stalled();
    return mapped.header.empty() || mapped.header.starts_with(module.fingerprint());
  });
  if (known) return known;

  const auto [first, last] = modules_.equal_range(key);
  const auto tries =
      std::count_if(first, last, [](auto& entry) { return !entry.second.lock()->loaded(); });
  auto& filesystem = filesystems_[code.device];
  if (!filesystem) filesystem = std::make_shared<FileHazards>(kFilePatience);
  // It is in the cache before it is opened, so that a new thread finds it if this one gets stuck.
  auto module = std::make_shared<LoadedModule>(code.path, code.device, filesystem);
  held_.push_back(module);
  has_grown_ = true;
  const auto entry = modules_.emplace(key, module);
  if (tries >= kMostTries) module->give_up();
  module->load([mapped, directories = debug_directories_, find_table = find_table_] {
    return with_other_tables(open_module(mapped), directories, find_table);
  });
  if (!module->loaded()) return module;

  const bool other_format = !mapped.header.empty() && !mapped.header.starts_with(kElfMagic);
  known = find([&](const LoadedModule& other) {
    return &other != module.get() && other.loaded() && other.has_file() == module->has_file() &&
           other.fingerprint() == module->fingerprint();
  });
  if (!known && (module->has_file() || !other_format)) {
    entry->second = known = share_by_build(module);
  } else {
    modules_.erase(entry);
  }
  if (known != module) std::erase(held_, module);
  return known;
}

}  // namespace hotstack
