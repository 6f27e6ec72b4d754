#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "capture/perf/breakpoints.h"
#include "modules/address_space.h"
#include "probe/file_search.h"

namespace hotstack::probe {

// Where one probe goes in one process, or why it cannot.
struct Location {
  std::vector<Breakpoint> breakpoints;
  std::string module;  // its file's name
  bool is_go = false;
  Address preemption;  // if that has a breakpoint too; see Prober::is_call
  uint64_t preemption_depth = 0;
  std::string shared_with;                     // another function that has the same code
  NumberKind number_kind = NumberKind::other;  // of what is watched, if values are wanted
  // Without breakpoints, the reason. With them, why they miss some calls, if they do.
  std::string problem;
  bool may_come = false;  // with a library, an exec, or the first call
};

// Finds the place of one request in any number of processes. Each file is searched once, in a
// guarded call.
class Locator {
 public:
  Locator(const ProbeRequest& request, const ProbeOptions& options,
          const std::vector<std::string>& debug_directories)
      : request_(request),
        wants_type_(options.values),
        can_spare_one_(options.alone && options.requests.size() <= kMostBreakpoints / 2),
        place_(parse_place(request)),
        debug_directories_(debug_directories) {}

  Location locate(AddressSpace& space, pid_t tid);
  // These two search debug information, which may take until the deadline.
  // For a location with breakpoints: the calls that go past them, if there are any.
  std::string explain_missed_calls(AddressSpace& space, pid_t tid, const Location& found,
                                   Instant deadline);
  // For one that may come: the reason, if the function exists only where it was inlined.
  std::string explain_inlined(AddressSpace& space, pid_t tid, Instant deadline);

 private:
  struct Known;
  struct File {
    std::shared_ptr<const ModuleSource> source;
    std::shared_ptr<Known> known;
    std::string name;
    Address bias;
    bool is_program = false;
  };
  struct Choice {
    const File* file;
    const Candidate* candidate;
  };

  std::vector<File> files_of(AddressSpace& space, pid_t tid);
  template <class Call>
  auto search(const File& file, Call call);
  std::vector<Choice> best_for(const std::string& name, const std::vector<File>& files);
  Location at_function(const Choice& choice, const std::vector<File>& files, AddressSpace& space,
                       pid_t tid);
  Location at_variable(const Choice& choice, const std::string& members);
  Location at_address(Address address, AddressSpace& space, pid_t tid) const;
  Location watching(Address start, uint64_t size, const std::string& module) const;
  void keep_the_bound(std::vector<Choice>& choices, const std::vector<File>& files,
                      AddressSpace& space, pid_t tid);
  std::vector<Address> bindings_in(const File& file, const Choice& choice, AddressSpace& space,
                                   pid_t tid);
  std::optional<Address> resolve(const Choice& choice, const std::vector<File>& files,
                                 AddressSpace& space, pid_t tid);
  const InlinedCalls& inlined_in(const File& file, Instant deadline);
  std::string explain_ambiguity(const std::vector<Choice>& choices) const;
  std::string explain_absence(const std::vector<File>& files) const;

  const ProbeRequest& request_;
  const bool wants_type_;
  const bool can_spare_one_;
  const Place place_;
  const std::vector<std::string>& debug_directories_;
  std::map<std::weak_ptr<const ModuleSource>, std::shared_ptr<Known>, std::owner_less<>> known_;
};

}  // namespace hotstack::probe
