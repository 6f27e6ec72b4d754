#include "record/module_cache.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

namespace hotstack {
namespace {

constexpr Nanos kFilePatience = std::chrono::milliseconds(300);
constexpr uint64_t kLargestImage = 256 << 20;
constexpr std::string_view kElfMagic = "\177ELF";

enum class Via { mapping, path };

// Fills in the file if `candidate` is the one that is mapped.
bool adopt(Result<Fd> candidate, Via via, const MappedFile& mapped, LoadedModule::Opened& opened) {
  struct stat info {};
  if (!candidate || fstat(candidate->get(), &info) != 0) return false;
  auto fd = std::make_shared<const Fd>(std::move(*candidate));
  std::unique_ptr<ElfFile> file = ElfFile::open(fd);
  if (!file) return false;
  // On overlayfs and btrfs, `maps` and stat can give different numbers for one file.
  const bool same_inode = info.st_ino == mapped.code.inode;
  const bool same_device = info.st_dev == mapped.code.device;
  const bool same_header = mapped.header.starts_with(file->fingerprint());
  const bool same_build = same_header && !file->build_id().empty() &&
                          to_hex(file->fingerprint()).find(file->build_id()) != std::string::npos;
  if (via == Via::path && !same_build && !(same_inode && (same_device || same_header)))
    return false;
  opened.source.file = std::move(fd);
  opened.file = std::move(file);
  return true;
}

// The loaded parts of the file, from memory: enough for unwinding, and all there is of the vdso.
std::string copy_image(const MappedFile& mapped) {
  std::string image;
  for (const Mapping& part : mapped.parts) {
    if (!part.readable || part.offset > kLargestImage || part.range.size() > kLargestImage)
      continue;
    const std::string bytes = mapped.process->read_bytes(mapped.tid, part.range);
    // Where two mappings share a page, the later one is the one that may have been written to.
    if (image.size() < part.offset) image.resize(part.offset);
    image.append(bytes, std::min(image.size() - part.offset, bytes.size()));
  }
  return image;
}

LoadedModule::Opened open_module(const MappedFile& mapped) {
  const Mapping& code = mapped.code;
  const ProcDir& dir = mapped.process->dir();
  LoadedModule::Opened opened{.source = {code.path}};
  if (auto root = dir.open_file(task_path(mapped.tid, "root"), O_PATH | O_DIRECTORY)) {
    opened.source.root = std::make_shared<RootDir>(std::move(*root));
  }
  // `task` has no map_files, but a thread has a hidden folder of its own that does.
  const std::string link = fmt::format("../{}/map_files/{:x}-{:x}", mapped.tid,
                                       code.range.start.value, code.range.end.value);
  const auto via_mapping = [&] {
    auto file = reopen_regular(dir.open_file(link, O_PATH));
    return dir.read_link(link).value_or("").starts_with(code.path) &&
           adopt(std::move(file), Via::mapping, mapped, opened);
  };
  const auto via_root = [&] {
    const auto& root = opened.source.root;
    return root && adopt(root->open_regular(code.path), Via::path, mapped, opened);
  };
  const auto via_program = [&] {
    const auto program = dir.open_file(task_path(mapped.tid, "exe"), O_PATH);
    return adopt(reopen_regular(program), Via::path, mapped, opened);
  };
  // The process may have ended since its stack was copied, and its root with it.
  const auto via_our_root = [&] {
    const auto root = RootDir::open("/");
    return root && adopt(root->open_regular(code.path), Via::path, mapped, opened);
  };
  const bool found =
      code.inode != 0 && (via_mapping() || via_root() || via_program() || via_our_root());
  if (!found && mapped.header.starts_with(kElfMagic)) {
    opened.source.image = copy_image(mapped);
    opened.file = opened.source.open();
  }
  opened.fingerprint = opened.file ? opened.file->fingerprint() : mapped.header;
  return opened;
}

}  // namespace

LoadedModule* ModuleCache::load(const MappedFile& mapped) {
  const Mapping& code = mapped.code;
  const Key key{code.device, code.inode, code.path};
  const auto find = [&](auto&& matches) -> LoadedModule* {
    for (auto [it, end] = modules_.equal_range(key); it != end; ++it) {
      if (matches(*it->second)) return it->second.get();
    }
    return nullptr;
  };
  // An inode's number comes back when a file is deleted and another is made.
  LoadedModule* known = find([&](const LoadedModule& module) {
    if (!module.has_file()) return module.stalled();
    return mapped.header.empty() || mapped.header.starts_with(module.fingerprint());
  });
  if (known != nullptr) return known;

  auto& filesystem = filesystems_[code.device];
  if (!filesystem) filesystem = std::make_shared<FileHazards>(kFilePatience);
  // It is in the cache before it is opened, so that a new thread finds it if this one gets stuck.
  const auto entry =
      modules_.emplace(key, std::make_unique<LoadedModule>(code.path, code.device, filesystem));
  LoadedModule& module = *entry->second;
  module.load([mapped] { return open_module(mapped); });

  const bool other_format = !mapped.header.empty() && !mapped.header.starts_with(kElfMagic);
  known = find([&](const LoadedModule& other) {
    return &other != &module && other.has_file() == module.has_file() &&
           other.fingerprint() == module.fingerprint();
  });
  if (known == nullptr && (module.has_file() || !other_format)) return &module;
  modules_.erase(entry);
  return known;
}

}  // namespace hotstack
