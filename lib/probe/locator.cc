#include "probe/locator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "arch/byte_reader.h"
#include "os/parse.h"
#include "os/verbose.h"
#include "symbolize/demangle.h"
#include "walk/file_namer.h"

namespace hotstack::probe {
namespace {

constexpr Nanos kLongestMemberSearch = std::chrono::seconds(5);

std::string some_of(std::vector<std::string> items, size_t most, std::string_view between = ", ") {
  const size_t more = items.size() - std::min(items.size(), most);
  items.resize(items.size() - more);
  if (more > 0) items.push_back(fmt::format("and {} more", more));
  return fmt::format("{}", fmt::join(items, between));
}

// `libc` and `libc.so` do for `libc.so.6`.
bool names_file(std::string_view wanted, std::string_view file) {
  wanted = base_name(wanted);
  file = base_name(file);
  return file.starts_with(wanted) && (file.size() == wanted.size() || file[wanted.size()] == '.');
}

// Rust gives each instance of a generic function a symbol, and all of them one name.
bool is_instance_of(const Candidate& a, const Candidate& b) {
  return a.symbol != b.symbol && a.symbol.find("17h") != std::string::npos &&
         demangle_with_parameters(a.symbol) == demangle_with_parameters(b.symbol);
}

}  // namespace

struct Locator::Known {
  Hazard hazard{kNamingPatience};
  std::map<std::string, FoundSymbols> symbols;
  std::optional<InlinedCalls> inlined;
  std::optional<MemberPlace> member;
  std::map<std::optional<uint64_t>, std::vector<uint64_t>> slots;  // by resolver
};

template <class Call>
auto Locator::search(const File& file, Call call) {
  using Found = decltype(call(std::declval<FileSearch&>()));
  if (file.known->hazard.tripped()) return Found{};
  return guarded(file.known, file.known->hazard,
                 [source = file.source, folders = debug_directories_, call](Known&) {
                   FileSearch opened(*source, folders);
                   return call(opened);
                 });
}

std::vector<Locator::File> Locator::files_of(AddressSpace& space, pid_t tid) {
  std::erase_if(known_, [](const auto& entry) { return entry.first.expired(); });
  std::vector<File> files;
  for (const std::shared_ptr<Region>& region : std::vector(space.regions())) {
    const LoadedModule* module = region->header ? space.module_of(*region, tid) : nullptr;
    if (module == nullptr || !module->has_file() || module->stalled()) continue;
    const Address bias = *region->header - module->address_of(0);
    if (!files.empty() && files.back().bias == bias) continue;
    std::shared_ptr<Known>& known = known_[module->source()];
    if (!known) known = std::make_shared<Known>();
    files.push_back({module->source(), known, std::string(base_name(module->path())), bias,
                     region->mapping.path == space.executable()});
  }
  std::stable_partition(files.begin(), files.end(),
                        [](const File& file) { return file.is_program; });
  return files;
}

std::vector<Locator::Choice> Locator::best_for(const std::string& name,
                                               const std::vector<File>& files) {
  // What a library keeps to itself comes last. The program's own hides a library's, as in linking.
  const auto rank = [](const Choice& one) {
    return std::tuple(one.candidate->outdated || (one.candidate->local && !one.file->is_program) ||
                          one.file->name == "[vdso]",
                      one.candidate->match, !one.file->is_program, one.candidate->outdated);
  };
  std::vector<Choice> best;
  for (const File& file : files) {
    if (!file.known->symbols.contains(name)) {
      FoundSymbols found = search(file, [name, variable = request_.writes](FileSearch& opened) {
        return opened.find(NamePattern(name), variable);
      });
      verbose("{}: symbols for {}: {}{}", file.source->path, name, found.candidates.size(),
              found.stripped ? "; it is stripped" : "");
      file.known->symbols[name] = std::move(found);
    }
    for (const Candidate& candidate : file.known->symbols[name].candidates) {
      if (!place_.file.empty() && !names_file(place_.file, file.name) &&
          !names_file(place_.file, candidate.source)) {
        continue;
      }
      const Choice choice{&file, &candidate};
      if (!best.empty() && rank(choice) < rank(best[0])) best.clear();
      if (best.empty() || rank(choice) == rank(best[0])) best.push_back(choice);
    }
  }
  return best;
}

Location Locator::locate(AddressSpace& space, pid_t tid) {
  if (place_.name.empty()) return at_address({*place_.offset}, space, tid);
  const std::vector<File> files = files_of(space, tid);
  // That is how reports name a function without a symbol.
  if (const auto file = std::ranges::find(files, place_.name, &File::name);
      place_.offset && file != files.end()) {
    return at_address(file->bias + *place_.offset, space, tid);
  }
  // Go's names have dots too, so the longest that is a symbol is taken.
  size_t end = place_.name.size();
  std::vector<Choice> best = best_for(place_.name, files);
  while (best.empty() && request_.writes) {
    end = place_.name.find_last_of(".[", end - 1);
    if (end == 0 || end == std::string::npos) break;
    best = best_for(place_.name.substr(0, end), files);
  }
  if (best.empty()) return {.problem = explain_absence(files), .may_come = true};
  keep_the_bound(best, files, space, tid);
  Candidate all = *best[0].candidate;
  for (const Choice& other : std::span(best).subspan(1)) {
    if (request_.writes || other.file != best[0].file || !is_instance_of(*other.candidate, all)) {
      return {.problem = explain_ambiguity(best)};
    }
    std::ranges::copy(other.candidate->entries, std::back_inserter(all.entries));
  }
  return request_.writes ? at_variable(best[0], place_.name.substr(end))
                         : at_function({best[0].file, &all}, files, space, tid);
}

Location Locator::at_address(Address address, AddressSpace& space, pid_t tid) const {
  const std::shared_ptr<Region> region = space.region_at(address);
  if (!request_.writes && region)
    return {{{address}}, std::string(base_name(region->mapping.path))};
  const std::vector<Mapping> mappings = space.process().read_maps(tid).value_or({});
  const auto holds = [&](const Mapping& mapping) { return mapping.range.contains(address); };
  // Any write that begins before it and reaches it is a hit too.
  if (request_.writes && std::ranges::any_of(mappings, holds))
    return watching(address, place_.length.value_or(1), "");
  return {.problem = fmt::format("there is no {} at {:#x}; see /proc/{}/maps",
                                 request_.writes ? "memory" : "code", address.value,
                                 space.process().pid()),
          .may_come = true};
}

Location Locator::watching(Address start, uint64_t size, const std::string& module) const {
  Location found{watchpoints_over({start, start + size}), module};
  if (!found.breakpoints.empty() && found.breakpoints.size() <= kMostBreakpoints) return found;
  const std::string whole = place_.name.empty() ? fmt::format("{:#x}", start.value) : place_.name;
  return {.problem = fmt::format("it has {} bytes, and hardware watches at most {} aligned pieces "
                                 "of 8; name {}a part, as {}{}:8",
                                 size, kMostBreakpoints,
                                 place_.name.empty() ? "" : "a member or an element, or ", whole,
                                 place_.name.empty() ? "" : "+16")};
}

Location Locator::at_variable(const Choice& choice, const std::string& members) {
  const File& file = *choice.file;
  if (choice.candidate->kind == DefinedSymbol::Kind::per_thread) {
    return {.problem =
                "it is thread-local, and so has another address in each thread; give one of those, "
                "as ADDR:LEN"};
  }
  FileRange range = choice.candidate->entries.at(0);
  if (!file.known->member && (wants_type_ || !members.empty())) {
    file.known->member = search(file, [range, members](FileSearch& opened) {
      return opened.find_member(range.start, members,
                                Clock::now() + kLongestMemberSearch / (members.empty() ? 10 : 1));
    });
  }
  const MemberPlace member = file.known->member.value_or(MemberPlace{});
  if (!members.empty()) {
    if (member.size == 0) {
      const std::string name = demangle(choice.candidate->symbol);
      return {.problem = member.problem.empty()
                             ? fmt::format("no debug information tells the members of {0}; give "
                                           "the offset and the length, as {0}+16:8",
                                           name)
                             : name + member.problem};
    }
    range = {range.start + member.offset, range.start + member.offset + member.size};
  }
  const uint64_t size = range.end - range.start;
  const uint64_t offset = place_.offset.value_or(0);
  if (offset > 0 && offset >= size)
    return {.problem = fmt::format("it has only {} bytes; give a smaller offset", size)};
  Location found = watching(file.bias + range.start + offset,
                            place_.length.value_or(place_.offset ? 1 : size), file.name);
  if (!place_.offset && !place_.length) found.number_kind = member.number_kind;
  return found;
}

// What the loader has given `file` for the symbol.
std::vector<Address> Locator::bindings_in(const File& file, const Choice& choice,
                                          AddressSpace& space, pid_t tid) {
  const bool resolves =
      &file == choice.file && choice.candidate->kind == DefinedSymbol::Kind::indirect;
  const auto resolver =
      resolves ? std::optional(choice.candidate->entries.at(0).start) : std::nullopt;
  if (!file.known->slots.contains(resolver)) {
    file.known->slots[resolver] =
        search(file, [name = choice.candidate->symbol, resolver](FileSearch& opened) {
          return opened.slots_of(name, resolver);
        });
  }
  std::vector<Address> bindings;
  for (const uint64_t slot : file.known->slots[resolver]) {
    const std::string word =
        space.process().read_bytes(tid, {file.bias + slot, file.bias + slot + sizeof slot});
    bindings.push_back({ByteReader(word).u64()});
  }
  return bindings;
}

// Of libraries that export the same symbol, as allocators do, only one is called.
void Locator::keep_the_bound(std::vector<Choice>& choices, const std::vector<File>& files,
                             AddressSpace& space, pid_t tid) {
  const auto is_rival = [&](const Choice& one) {
    return !one.candidate->local && one.candidate->symbol == choices[0].candidate->symbol;
  };
  if (choices.size() < 2 || !std::ranges::all_of(choices, is_rival)) return;
  for (const File& file : files) {
    for (const Address bound : bindings_in(file, choices[0], space, tid)) {
      const auto found = std::ranges::find_if(choices, [&](const Choice& one) {
        return !one.candidate->entries.empty() &&
               one.file->bias + one.candidate->entries[0].start == bound;
      });
      if (found == choices.end()) continue;
      verbose("{}: it is bound to {} of {}", file.source->path, place_.name, found->file->name);
      choices = {*found};
      return;
    }
  }
}

// An indirect function is called once, by the loader, to choose the code for this processor.
std::optional<Address> Locator::resolve(const Choice& choice, const std::vector<File>& files,
                                        AddressSpace& space, pid_t tid) {
  for (const File& file : files) {
    for (const Address code : bindings_in(file, choice, space, tid)) {
      const std::shared_ptr<Region> region = space.region_at(code);
      // Another version of the name, or another library's, may be what that file was bound to.
      if (!region || (base_name(region->mapping.path) != choice.file->name &&
                      region->mapping.path != "[vdso]"))
        continue;
      if (!search(file, [at = code - file.bias](FileSearch& opened) { return opened.is_stub(at); }))
        return code;
    }
  }
  return std::nullopt;
}

Location Locator::at_function(const Choice& choice, const std::vector<File>& files,
                              AddressSpace& space, pid_t tid) {
  const Candidate& function = *choice.candidate;
  if (place_.offset)
    return {.problem = "a probe goes at the start of a function; leave out the offset"};
  Location found{.module = choice.file->name, .is_go = function.is_go};
  if (function.kind == DefinedSymbol::Kind::indirect) {
    const std::optional<Address> code = resolve(choice, files, space, tid);
    if (!code) {
      return {.problem =
                  "it is an indirect function whose code the loader has not chosen yet; try again "
                  "after its first call, or start the program with LD_BIND_NOW=1",
              .may_come = true};
    }
    found.breakpoints = {{*code}};
    if (function.symbol == "memcpy") found.shared_with = "memmove";
    if (function.symbol == "memmove") found.shared_with = "memcpy";
    return found;
  }
  found.shared_with = function.folded_with;
  std::vector<std::string> spellings;
  for (const FileRange entry : function.entries.empty() ? function.rests : function.entries) {
    found.breakpoints.push_back({choice.file->bias + entry.start});
    spellings.push_back(fmt::format("{}+{:#x}", choice.file->name, entry.start));
  }
  if (found.breakpoints.size() > kMostBreakpoints) {
    return {.problem = fmt::format("the compiler has made {} copies of it, and a thread has {} "
                                   "hardware breakpoints; probe a caller, or some of: {}",
                                   spellings.size(), kMostBreakpoints, some_of(spellings, 8))};
  }
  if (function.preemption && can_spare_one_ && found.breakpoints.size() == 1) {
    found.preemption = choice.file->bias + *function.preemption;
    found.preemption_depth = function.preemption_depth;
    found.breakpoints.push_back({found.preemption});
  }
  if (!function.rests.empty()) {
    found.problem = function.entries.empty()
                        ? "its start is inlined into its callers, so only the calls that get past "
                          "that are counted"
                        : "its start is inlined into some callers, whose calls are not counted";
  }
  return found;
}

const InlinedCalls& Locator::inlined_in(const File& file, Instant deadline) {
  if (!file.known->inlined) {
    file.known->inlined = search(file, [name = place_.name, deadline](FileSearch& opened) {
      return opened.find_inlined(NamePattern(name), deadline);
    });
    verbose("{}: {} is inlined in {} places{}", file.source->path, place_.name,
            file.known->inlined->count,
            Clock::now() >= deadline ? ", as far as there was time to look" : "");
  }
  return *file.known->inlined;
}

std::string Locator::explain_missed_calls(AddressSpace& space, pid_t tid, const Location& found,
                                          Instant deadline) {
  if (request_.writes || place_.offset || !found.problem.empty()) return found.problem;
  for (const File& file : files_of(space, tid)) {
    if (!file.is_program && file.name != found.module) continue;
    if (const InlinedCalls& calls = inlined_in(file, deadline); calls.count > 0) {
      return fmt::format(
          "it is also inlined into {}, where its calls are not counted; probe {} too",
          some_of(calls.callers, 3), calls.callers.size() == 1 ? "that" : "those");
    }
  }
  return "";
}

std::string Locator::explain_inlined(AddressSpace& space, pid_t tid, Instant deadline) {
  if (request_.writes || place_.offset) return "";
  const std::vector<File> files = files_of(space, tid);
  if (!best_for(place_.name, files).empty()) return "";
  for (const File& file : files) {
    if (const InlinedCalls& calls = inlined_in(file, deadline); calls.count > 0) {
      return fmt::format(
          "it is inlined wherever it is called, and so has no code of its own in {}; probe a "
          "function that it is inlined into ({}), or build it with noinline",
          file.name, some_of(calls.callers, 5));
    }
  }
  return "";
}

std::string Locator::explain_ambiguity(const std::vector<Choice>& choices) const {
  constexpr size_t kMostListed = 12;
  // From the plainest to one that no other can share.
  std::vector<std::vector<std::string>> spellings;
  std::map<std::string, size_t> uses;
  for (const Choice& choice : choices) {
    const Candidate& one = *choice.candidate;
    const std::string name = demangle_with_parameters(one.symbol);
    const FileRange range = one.entries.empty() ? one.rests[0] : one.entries[0];
    std::vector<std::string> ways = {name, one.source.empty() ? name : one.source + ":" + name,
                                     choice.file->name + ":" + name, one.symbol,
                                     fmt::format("{}+{:#x}", choice.file->name, range.start)};
    if (request_.writes) ways.back() += fmt::format(":{}", range.end - range.start);
    for (const std::string& way : std::set(ways.begin(), ways.end())) ++uses[way];
    spellings.push_back(std::move(ways));
  }
  std::vector<std::string> lines;
  lines.reserve(spellings.size());
  for (const std::vector<std::string>& ways : spellings) {
    lines.push_back(*std::find_if(ways.begin(), ways.end() - 1,
                                  [&](const std::string& way) { return uses[way] == 1; }));
  }
  return fmt::format("it is ambiguous, as {} {} have that name; give one of:\n  {}", choices.size(),
                     request_.writes ? "variables" : "functions",
                     some_of(lines, kMostListed, "\n  "));
}

std::string Locator::explain_absence(const std::vector<File>& files) const {
  std::string text = fmt::format(
      "no {} of that name is in {}", request_.writes ? "global or static variable" : "function",
      place_.file.empty() ? "the program or its libraries"
                          : "a library " + place_.file + ", or static in a source of that name");
  std::vector<std::string> similar;
  const File* stripped = nullptr;
  for (const File& file : files) {
    if (file.known->hazard.tripped()) {
      return fmt::format("{}, but {} could not be searched: {}", text, file.name,
                         describe_trip(file.known->hazard));
    }
    const FoundSymbols& found = file.known->symbols[place_.name];
    if (found.stripped && (file.is_program || names_file(place_.file, file.name))) stripped = &file;
    std::vector<std::string> own = found.similar;
    std::ranges::sort(own, {}, [](const std::string& name) {
      return std::pair(name.size(), std::string_view(name));
    });
    own.erase(std::unique(own.begin(), own.end()), own.end());
    for (const Candidate& elsewhere : found.candidates)
      own.insert(own.begin(), file.name + ":" + demangle(elsewhere.symbol));
    std::ranges::move(own, std::back_inserter(similar));
  }
  similar.resize(std::min<size_t>(similar.size(), 5));
  if (!similar.empty()) text += "; similar names: " + some_of(similar, 5);
  if (stripped != nullptr) {
    return text + fmt::format(
                      "; {} is stripped, so install its debug symbols, or name their folder with "
                      "--debug-dir",
                      stripped->name);
  }
  if (!similar.empty()) return text;
  return text + (request_.writes ? "; for one on the heap or a stack, give ADDR:LEN"
                                 : "; spell it as a report does. Only native functions that were "
                                   "not inlined can be probed");
}

}  // namespace hotstack::probe
