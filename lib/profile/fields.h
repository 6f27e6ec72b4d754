// The members of each struct in a Profile, under their names in the saved profile. Writing,
// reading, checking and merging all follow these lists, and a test fails if one lacks a member.
//
// A member may be a bool, a number, Nanos, a string, an id, an enum with a saved_name(), a struct
// that is listed here, or an optional, array or vector of those. A new member needs no new version
// of the format: a file without it gets the default, and an older reader skips it.
#pragma once

#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "profile/profile.h"

namespace hotstack {

template <class Struct, class Member>
struct Field {
  std::string_view name;
  Member Struct::*member;
};
template <class Struct, class Member>
Field(const char*, Member Struct::*) -> Field<Struct, Member>;

template <class T>
inline constexpr std::tuple<> kFields;

// clang-format off
template <> inline constexpr std::tuple kFields<Module>{
    Field{"path", &Module::path},
    Field{"build_id", &Module::build_id}};

template <> inline constexpr std::tuple kFields<Frame>{
    Field{"function", &Frame::function},
    Field{"file", &Frame::file},
    Field{"line", &Frame::line},
    Field{"module", &Frame::module},
    Field{"kind", &Frame::kind},
    Field{"inlined", &Frame::inlined},
    Field{"guessed", &Frame::guessed}};

template <> inline constexpr std::tuple kFields<StackTable::Node>{
    Field{"frame", &StackTable::Node::frame},
    Field{"caller", &StackTable::Node::caller}};

template <> inline constexpr std::tuple kFields<StackTable::Stack>{
    Field{"leaf", &StackTable::Stack::leaf},
    Field{"end", &StackTable::Stack::end}};

template <> inline constexpr std::tuple kFields<KernelCall>{
    Field{"syscall", &KernelCall::syscall},
    Field{"arguments", &KernelCall::arguments},
    Field{"wchan", &KernelCall::wchan}};

template <> inline constexpr std::tuple kFields<Note>{
    Field{"activity", &Note::activity},
    Field{"detail", &Note::detail},
    Field{"state", &Note::state}};

template <> inline constexpr std::tuple kFields<Run>{
    Field{"start_ns", &Run::start},
    Field{"period_ns", &Run::period},
    Field{"count", &Run::count},
    Field{"stack", &Run::stack},
    Field{"call", &Run::call},
    Field{"state", &Run::state},
    Field{"cpu_ns", &Run::cpu_time},
    Field{"system_ns", &Run::system_time},
    Field{"page_faults", &Run::page_faults},
    Field{"note", &Run::note}};

template <> inline constexpr std::tuple kFields<FaultSite>{
    Field{"time_ns", &FaultSite::time},
    Field{"stack", &FaultSite::stack},
    Field{"faults", &FaultSite::faults}};

template <> inline constexpr std::tuple kFields<Thread>{
    Field{"process", &Thread::process},
    Field{"tid", &Thread::tid},
    Field{"inner_tid", &Thread::inner_tid},
    Field{"name", &Thread::name},
    Field{"runs", &Thread::runs},
    Field{"fault_sites", &Thread::fault_sites}};

template <> inline constexpr std::tuple kFields<Variable>{
    Field{"name", &Variable::name},
    Field{"value", &Variable::value}};

template <> inline constexpr std::tuple kFields<Usage>{
    Field{"time_ns", &Usage::time},
    Field{"memory_bytes", &Usage::memory},
    Field{"periods", &Usage::periods},
    Field{"throttled_periods", &Usage::throttled_periods},
    Field{"resident_bytes", &Usage::resident},
    Field{"io_bytes", &Usage::io},
    Field{"cpu_ns", &Usage::cpu_time}};

template <> inline constexpr std::tuple kFields<Limit>{
    Field{"resource", &Limit::resource},
    Field{"time_ns", &Limit::time},
    Field{"used", &Limit::used},
    Field{"most", &Limit::most},
    Field{"cgroup", &Limit::cgroup}};

template <> inline constexpr std::tuple kFields<WaitObject>{
    Field{"tid", &WaitObject::tid},
    Field{"syscall", &WaitObject::syscall},
    Field{"argument", &WaitObject::argument},
    Field{"since_ns", &WaitObject::since},
    Field{"until_ns", &WaitObject::until},
    Field{"kind", &WaitObject::kind},
    Field{"name", &WaitObject::name},
    Field{"mount", &WaitObject::mount},
    Field{"filesystem", &WaitObject::filesystem}};

template <> inline constexpr std::tuple kFields<MutexWait>{
    Field{"tid", &MutexWait::tid},
    Field{"mutex", &MutexWait::mutex},
    Field{"since_ns", &MutexWait::since},
    Field{"owner", &MutexWait::owner},
    Field{"owner_gone", &MutexWait::owner_gone},
    Field{"timed", &MutexWait::timed}};

template <> inline constexpr std::tuple kFields<MutexHold>{
    Field{"time_ns", &MutexHold::time},
    Field{"mutex", &MutexHold::mutex},
    Field{"tid", &MutexHold::tid}};

template <> inline constexpr std::tuple kFields<ForkChild>{
    Field{"age_ns", &ForkChild::age},
    Field{"user_time_ns", &ForkChild::user_time},
    Field{"system_time_ns", &ForkChild::system_time},
    Field{"syscall", &ForkChild::syscall},
    Field{"kernel_stack", &ForkChild::kernel_stack},
    Field{"object", &ForkChild::object}};

template <> inline constexpr std::tuple kFields<PendingFork>{
    Field{"child", &PendingFork::child},
    Field{"parent", &PendingFork::parent},
    Field{"parent_tid", &PendingFork::parent_tid},
    Field{"since_ns", &PendingFork::since},
    Field{"until_ns", &PendingFork::until},
    Field{"wait", &PendingFork::wait},
    Field{"seen", &PendingFork::seen}};

template <> inline constexpr std::tuple kFields<Rlimits>{
    Field{"open_files", &Rlimits::open_files},
    Field{"processes", &Rlimits::processes},
    Field{"stack_bytes", &Rlimits::stack},
    Field{"data_bytes", &Rlimits::data},
    Field{"address_space_bytes", &Rlimits::address_space},
    Field{"locked_memory_bytes", &Rlimits::locked_memory},
    Field{"file_size_bytes", &Rlimits::file_size},
    Field{"cpu_time_seconds", &Rlimits::cpu_time}};

template <> inline constexpr std::tuple kFields<Setup>{
    Field{"kernel", &Setup::kernel},
    Field{"system", &Setup::system},
    Field{"cpu", &Setup::cpu},
    Field{"cpus", &Setup::cpus},
    Field{"allowed_cpus", &Setup::allowed_cpus},
    Field{"memory_bytes", &Setup::memory},
    Field{"available_memory_bytes", &Setup::available_memory},
    Field{"temp_size_bytes", &Setup::temp_size},
    Field{"temp_free_bytes", &Setup::temp_free},
    Field{"user", &Setup::user},
    Field{"start_ticks", &Setup::start_ticks},
    Field{"rlimits", &Setup::rlimits},
    Field{"modules", &Setup::modules}};

template <> inline constexpr std::tuple kFields<ProcessFacts>{
    Field{"environment", &ProcessFacts::environment},
    Field{"usage", &ProcessFacts::usage},
    Field{"limits", &ProcessFacts::limits},
    Field{"objects", &ProcessFacts::objects},
    Field{"mutex_waits", &ProcessFacts::mutex_waits},
    Field{"mutex_holds", &ProcessFacts::mutex_holds},
    Field{"forks", &ProcessFacts::forks},
    Field{"setup", &ProcessFacts::setup}};

template <> inline constexpr std::tuple kFields<CaughtSignal>{
    Field{"tid", &CaughtSignal::tid},
    Field{"code", &CaughtSignal::code},
    Field{"address", &CaughtSignal::address},
    Field{"sender", &CaughtSignal::sender},
    Field{"sampled", &CaughtSignal::sampled}};

template <> inline constexpr std::tuple kFields<ProcessOutcome>{
    Field{"status", &ProcessOutcome::status},
    Field{"signal", &ProcessOutcome::signal},
    Field{"trigger", &ProcessOutcome::trigger},
    Field{"caught", &ProcessOutcome::caught}};

template <> inline constexpr std::tuple kFields<Process>{
    Field{"pid", &Process::pid},
    Field{"inner_pid", &Process::inner_pid},
    Field{"parent", &Process::parent},
    Field{"name", &Process::name},
    Field{"executable", &Process::executable},
    Field{"container", &Process::container},
    Field{"host", &Process::host},
    Field{"exited", &Process::exited},
    Field{"outcome", &Process::outcome},
    Field{"facts", &Process::facts},
    Field{"chosen_rank", &Process::chosen_rank}};

// A member added here, or to Profile, also needs a line in merge.cc.
template <> inline constexpr std::tuple kFields<Stats>{
    Field{"started_ns", &Stats::started},
    Field{"duration_ns", &Stats::duration},
    Field{"rate", &Stats::rate},
    Field{"ticks", &Stats::ticks},
    Field{"missed_ticks", &Stats::missed_ticks},
    Field{"spared_ticks", &Stats::spared_ticks},
    Field{"stops", &Stats::stops},
    Field{"median_stop_ns", &Stats::median_stop},
    Field{"longest_stop_ns", &Stats::longest_stop}};

template <> inline constexpr std::tuple kFields<StackTable>{
    Field{"nodes", StackTable::kNodes},
    Field{"stacks", StackTable::kStacks}};

template <> inline constexpr std::tuple kFields<Profile>{
    Field{"stats", &Profile::stats},
    Field{"warnings", &Profile::warnings},
    Field{"processes", &Profile::processes},
    Field{"modules", &Profile::modules},
    Field{"frames", &Profile::frames},
    Field{"tree", &Profile::stacks},
    Field{"calls", &Profile::calls},
    Field{"notes", &Profile::notes},
    Field{"threads", &Profile::threads}};
// clang-format on

// Long tables are saved as an array for each member, which is smaller and compresses better.
template <class T>
inline constexpr bool kInColumns = std::is_same_v<T, Run> || std::is_same_v<T, StackTable::Node> ||
                                   std::is_same_v<T, StackTable::Stack>;

// The word for a value in the saved profile. A word never changes.
std::string saved_name(FrameKind kind);
// These are empty past the last value.
std::string_view saved_name(StackEnd end);
std::string_view saved_name(ThreadState state);
std::string_view saved_name(Resource resource);
std::string_view saved_name(ObjectKind kind);
std::string_view saved_name(ForkWait wait);

template <class T>
concept HasFields = std::tuple_size_v<std::remove_const_t<decltype(kFields<T>)>>
!= 0;
template <class T>
concept NamedEnum = requires(T value) {
  saved_name(value);
};
template <class T>
concept TableId = std::is_enum_v<T> && std::is_same_v<std::underlying_type_t<T>, uint32_t>;
template <class T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <class T>
concept Sequence = !std::is_same_v<T, std::string> && requires(T values) {
  values.begin();
};

// Calls `visit(name, pointer to member)` for each member of T.
template <HasFields T, class Visit>
void for_each_field(const Visit& visit) {
  std::apply([&](const auto&... field) { (visit(field.name, field.member), ...); }, kFields<T>);
}

// Calls `visit` on each id within `value`.
template <class T, class Visit>
void for_each_id(T& value, const Visit& visit) {
  using Plain = std::remove_const_t<T>;
  if constexpr (TableId<Plain>) {
    visit(value);
  } else if constexpr (HasFields<Plain>) {
    for_each_field<Plain>([&](auto, auto member) { for_each_id(value.*member, visit); });
  } else if constexpr (Optional<Plain>) {
    if (value) for_each_id(*value, visit);
  } else if constexpr (Sequence<Plain>) {
    for (auto& element : value) for_each_id(element, visit);
  }
}

}  // namespace hotstack
