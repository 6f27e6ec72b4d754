#include "modules/loaded_module.h"

#include "elf/symbol_table.h"

namespace hotstack {

LoadedModule::LoadedModule(std::string path, uint64_t device,
                           std::shared_ptr<FileHazards> filesystem)
    : path_(path),
      source_(std::make_shared<ModuleSource>(ModuleSource{std::move(path)})),
      device_(device),
      filesystem_(std::move(filesystem)),
      parts_(std::make_shared<Parts>()) {
  parts_->hazard = filesystem_->add_file();
}

void LoadedModule::load(const std::function<Opened()>& open) {
  if (stalled()) return;
  Opened opened = guarded(parts_, *parts_->hazard, [&](Parts&) { return open(); });
  source_ = std::make_shared<ModuleSource>(std::move(opened.source));
  fingerprint_ = std::move(opened.fingerprint);
  names_hash_ = opened.names_hash;
  parts_->file = std::move(opened.file);
  parts_->find_debug_file = std::move(opened.find_debug_file);
  parts_->language_table = std::move(opened.language_table);
  file_ = parts_->file.get();
  loaded_ = true;
}

void LoadedModule::share_file_of(const LoadedModule& twin) {
  std::string own_path = std::move(path_);
  *this = twin;
  path_ = std::move(own_path);
}

template <class Call>
auto LoadedModule::read(Call call) -> std::optional<decltype(call(std::declval<Parts&>()))> {
  if (file_ == nullptr || stalled()) return std::nullopt;
  return guarded(parts_, *parts_->hazard, call);
}

uint64_t LoadedModule::address_of(uint64_t offset) const {
  return file_ != nullptr ? file_->address_of(offset).value_or(offset) : offset;
}

std::optional<uint64_t> LoadedModule::entry() const {
  if (file_ == nullptr || file_->entry() == 0) return std::nullopt;
  return file_->entry();
}

const UnwindRule* LoadedModule::rule_at(uint64_t address) {
  auto known = rules_.find(address);
  if (known == rules_.end()) {
    const auto rule = read([address](Parts& parts) {
      if (!parts.table) parts.table.emplace(*parts.file, parts.find_debug_file);
      return parts.table->rule_at(address);
    });
    if (!rule) return nullptr;
    known = rules_.emplace(address, *rule != nullptr ? std::optional(guard(**rule)) : std::nullopt)
                .first;
  }
  // Applying a rule reads the table again.
  return known->second && !stalled() ? &*known->second : nullptr;
}

UnwindRule LoadedModule::guard(const UnwindRule& rule) const {
  UnwindRule safe = rule;
  safe.apply = [parts = parts_, &rule](const auto&... with) {
    return guarded(parts, *parts->hazard, [&](Parts&) { return rule.apply(with...); });
  };
  return safe;
}

std::optional<FrameShape> LoadedModule::frame_shape_at(uint64_t address) {
  if (!parts_->language_table) return std::nullopt;
  return read([address](Parts& parts) { return parts.language_table->shape_at(address); })
      .value_or(std::nullopt);
}

std::vector<std::string> LoadedModule::function_names_at(uint64_t address) {
  if (!parts_->language_table) return {};
  const auto found = read([address](Parts& parts) {
    std::vector<std::string> names;
    for (const SourceFrame& frame : parts.language_table->frames_at(address))
      names.emplace_back(frame.function);
    return names;
  });
  return found.value_or(std::vector<std::string>());
}

std::optional<FileRange> LoadedModule::function_at(uint64_t address) {
  const auto function = read([address](Parts& parts) {
    if (!parts.functions) parts.functions.emplace(*parts.file);
    return parts.functions->function_at(address);
  });
  return function.value_or(std::nullopt);
}

std::string LoadedModule::bytes_at(uint64_t address, size_t size) {
  return read([=](Parts& parts) { return std::string(parts.file->bytes_at(address, size)); })
      .value_or("");
}

std::optional<FileRange> LoadedModule::symbol(const std::string& name) {
  if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
  const auto range = read([name](Parts& parts) {
    const auto found = find_symbol(*parts.file, name);
    return found || !parts.language_table ? found : parts.language_table->function_named(name);
  });
  return range ? symbols_[name] = *range : std::nullopt;
}

bool LoadedModule::links_to(const std::string& name) {
  if (const auto known = links_.find(name); known != links_.end()) return known->second;
  const auto linked = read([ending = name + '\0'](Parts& parts) {
    // The linker stores a name that ends another one only once.
    const Section* names = parts.file->section(".dynstr");
    return names != nullptr && names->bytes.find(ending) != std::string_view::npos;
  });
  return linked && (links_[name] = *linked);
}

}  // namespace hotstack
