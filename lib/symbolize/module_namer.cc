#include "symbolize/module_namer.h"

#include <fmt/format.h>

#include "elf/debug_links.h"
#include "elf/plt.h"
#include "os/limits/own_limits.h"
#include "os/limits/spare_memory.h"
#include "os/parse.h"
#include "os/verbose.h"
#include "symbolize/demangle.h"

namespace hotstack {
namespace {

std::vector<Frame> to_frames(std::vector<SourceFrame> places) {
  std::vector<Frame> frames;
  frames.reserve(places.size());
  for (SourceFrame& place : places) {
    frames.push_back({.function = std::move(place.function),
                      .file = std::move(place.file),
                      .line = place.line,
                      .inlined = &place != &places.back()});
  }
  return frames;
}

// Outside a module, gfortran's symbol for `relax` is `relax_`, and that for any program `MAIN__`.
bool is_fortran_label(std::string_view symbol, std::string_view source_name) {
  if (source_name.empty()) return false;
  symbol = without_clone_suffix(symbol);
  return symbol == "MAIN__" ||
         (symbol.ends_with('_') && symbol.substr(0, symbol.size() - 1) == source_name);
}

}  // namespace

ModuleNamer::ModuleNamer(const ModuleSource& source, const DebugSearch& search)
    : path_(source.path), finder_(source, search), file_(source.open()) {
  const bool whole = file_ && !file_->damaged();
  // A file that could not be mapped is explained by the limit that prevented it.
  const bool unmapped = !file_ && source.file && size_of(*source.file) > address_space_left();
  if (!whole && source.file && !unmapped)
    warn("the file is damaged, so names are missing; reinstall it");
  if (!whole && !source.image.empty()) {
    warn(
        "only its loaded parts could be read, so names may be missing; run as root, or name its "
        "debug file's folder with --debug-dir");
  }
  if (file_) language_table_ = source.find_table(*file_);
}

// Left until it is needed, as a language's own table may name every place.
void ModuleNamer::open_debug_info() {
  if (!has_dwarf(*file_)) debug_file_ = finder_.find_debug_file(*file_);
  bool mini = !debug_file_ && has_mini_debug_info(*file_) &&
              may_spend_memory(mini_debug_info_memory(*file_));
  if (mini && !mini_debug_info_is_sound(*file_)) {
    mini = false;
    warn("its .gnu_debugdata is damaged, so names are missing");
  }
  if (mini) verbose("{}: its MiniDebugInfo is taken", path_);
  symbols_.emplace(FileSymbols(*file_, FileSymbols::MiniDebugInfo{mini}), debug_file_.get());

  const ElfFile& holder = debug_file_ ? *debug_file_ : *file_;
  lacks_debug_file_ = !has_dwarf(holder);
  if (lacks_debug_file_) return;
  supplement_ = finder_.find_supplement(holder);
  lacks_debug_file_ = !supplement_ && supplement_link(holder);
  if (!may_spend_memory(DebugInfo::memory_for(holder, supplement_.get()))) return;
  dwarf_.emplace(holder, supplement_.get(),
                 std::bind_front(&DebugFinder::find_split_file, &finder_));
}

void ModuleNamer::drop_tables() {
  dwarf_.reset();
  symbols_.reset();
  functions_.reset();
  sweep_.reset();
}

std::vector<Frame> ModuleNamer::name(uint64_t address) {
  if (!file_) return {unnamed_frame(path_, address)};
  if (language_table_) {
    auto places = language_table_->frames_at(address);
    std::erase_if(places, [](const SourceFrame& place) { return place.function.empty(); });
    if (!places.empty()) return to_frames(std::move(places));
  }
  if (!symbols_) open_debug_info();
  std::vector<Frame> frames = name_native(address);
  if (!finder_.complaint().empty()) warn(finder_.complaint());
  if (dwarf_ && dwarf_->damaged()) {
    warn("its debug information is damaged, so lines and inlined calls are missing");
  }
  return frames;
}

std::vector<Frame> ModuleNamer::name_variable(uint64_t address) {
  constexpr uint64_t kLargestLock = 64;
  if (!file_) return {};
  if (!symbols_) open_debug_info();
  const Symbol* symbol = symbols_->find_variable(address);
  if (symbol == nullptr) return {};
  std::string name = demangle(without_clone_suffix(symbol->name));
  // GCC numbers a C function's statics.
  const size_t dot = name.find_last_not_of("0123456789");
  if (dot != name.npos && dot > 0 && name[dot] == '.') name.resize(dot);
  if (symbol->range.end - symbol->range.start > kLargestLock) {
    const uint64_t offset = address - symbol->range.start;
    const auto member =
        dwarf_ ? dwarf_->member_at(symbol->range.start, offset, kLargestLock) : std::nullopt;
    name += member.value_or(offset > 0 ? fmt::format("+{:#x}", offset) : "");
  }
  return {{.function = std::move(name)}};
}

const values::Declarations* ModuleNamer::declarations_at(uint64_t address) {
  if (file_ && !symbols_) open_debug_info();
  values::Declarations* found = dwarf_ ? dwarf_->declarations_at(address) : nullptr;
  if (found == nullptr) return nullptr;
  if (const Symbol* symbol = symbols_->find(found->entry)) found->symbol = symbol->name;
  return found;
}

const values::Type* ModuleNamer::type_of_variable(uint64_t address) {
  if (file_ && !symbols_) open_debug_info();
  return dwarf_ ? dwarf_->type_of_variable(address) : nullptr;
}

std::vector<Frame> ModuleNamer::name_native(uint64_t address) {
  std::vector<Frame> frames;
  if (dwarf_) frames = to_frames(dwarf_->frames_at(address));
  if (frames.empty()) frames.emplace_back();
  // Of a function's several names, only the symbol table knows which is public.
  const Symbol* symbol = symbols_->find(address);
  if (symbol != nullptr && !is_fortran_label(symbol->name, frames.back().function)) {
    frames.back().function = symbol->name;
  }
  for (Frame& frame : frames) frame.function = readable(frame.function);
  std::erase_if(frames, [](const Frame& frame) { return frame.inlined && frame.function.empty(); });
  if (Frame& outer = frames.back(); outer.function.empty()) {
    Frame substitute = name_without_symbol(address);
    outer.function = std::move(substitute.function);
    outer.kind = substitute.kind;
  }
  return frames;
}

Frame ModuleNamer::name_without_symbol(uint64_t address) {
  const auto target = plt_target(*file_, *symbols_, address);
  if (target && !target->empty()) return {.function = readable(*target) + "@plt"};
  lacked_symbols_ = lacked_symbols_ || (!target && !symbols_->complete());
  if (!functions_) functions_.emplace(*file_);
  if (const auto function = functions_->function_at(address))
    return unnamed_frame(path_, function->start);
  if (!sweep_) sweep_.emplace(*file_);
  return unnamed_frame(path_, sweep_->start_of(address));
}

const std::string& ModuleNamer::readable(std::string_view symbol) {
  const auto [entry, fresh] = readable_.try_emplace(std::string(symbol));
  if (fresh) {
    std::string_view name = symbols_->public_name(without_clone_suffix(symbol));
    // How glibc marks the aliases by which it calls itself.
    if (name.starts_with("__GI_")) name.remove_prefix(5);
    entry->second = demangle(name);
    if (demangler_has_given_up() && looks_mangled(entry->second)) warn(std::string(kLeftMangled));
  }
  return entry->second;
}

void ModuleNamer::warn(const std::string& problem) {
  if (!std::exchange(warned_, true)) warnings_.push_back(path_ + ": " + problem);
}

Frame unnamed_frame(std::string_view module_path, uint64_t start) {
  return {.function = fmt::format("{}+{:#x}", base_name(module_path), start),
          .kind = FrameKind::unnamed};
}

}  // namespace hotstack
