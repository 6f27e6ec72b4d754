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

#include "profile/fact_fields.h"
#include "profile/profile.h"

namespace hotstack {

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
    Field{"note", &Run::note},
    Field{"io_calls", &Run::io_calls},
    Field{"bytes_read", &Run::bytes_read},
    Field{"bytes_written", &Run::bytes_written},
    Field{"task", &Run::task}};

template <> inline constexpr std::tuple kFields<GrowthSite>{
    Field{"time_ns", &GrowthSite::time},
    Field{"stack", &GrowthSite::stack},
    Field{"faults", &GrowthSite::faults},
    Field{"kept", &GrowthSite::kept},
    Field{"syscall", &GrowthSite::syscall},
    Field{"result", &GrowthSite::result}};

template <> inline constexpr std::tuple kFields<Thread>{
    Field{"process", &Thread::process},
    Field{"tid", &Thread::tid},
    Field{"inner_tid", &Thread::inner_tid},
    Field{"name", &Thread::name},
    Field{"runs", &Thread::runs},
    Field{"fault_sites", &Thread::growth_sites},
    Field{"last_ran_ns", &Thread::last_ran}};

template <> inline constexpr std::tuple kFields<CaughtSignal>{
    Field{"tid", &CaughtSignal::tid},
    Field{"code", &CaughtSignal::code},
    Field{"address", &CaughtSignal::address},
    Field{"sender", &CaughtSignal::sender},
    Field{"sampled", &CaughtSignal::sampled}};

template <> inline constexpr std::tuple kFields<HeapDamage>{
    Field{"part", &HeapDamage::part},
    Field{"address", &HeapDamage::address},
    Field{"before", &HeapDamage::before},
    Field{"before_bytes", &HeapDamage::before_bytes},
    Field{"before_content", &HeapDamage::before_content}};

template <> inline constexpr std::tuple kFields<ProcessOutcome>{
    Field{"status", &ProcessOutcome::status},
    Field{"signal", &ProcessOutcome::signal},
    Field{"trigger", &ProcessOutcome::trigger},
    Field{"caught", &ProcessOutcome::caught},
    Field{"heap_damage", &ProcessOutcome::heap_damage}};

template <> inline constexpr std::tuple kFields<NamedValue>{
    Field{"name", &NamedValue::name},
    Field{"type", &NamedValue::type},
    Field{"value", &NamedValue::value},
    Field{"lack", &NamedValue::lack},
    Field{"argument", &NamedValue::argument},
    Field{"read_later", &NamedValue::read_later}};

template <> inline constexpr std::tuple kFields<FrameValues>{
    Field{"frame", &FrameValues::frame},
    Field{"function", &FrameValues::function},
    Field{"lack", &FrameValues::lack},
    Field{"variables", &FrameValues::variables}};

template <> inline constexpr std::tuple kFields<StackValues>{
    Field{"tid", &StackValues::tid},
    Field{"task", &StackValues::task},
    Field{"frames", &StackValues::frames}};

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
    Field{"chosen_rank", &Process::chosen_rank},
    Field{"values", &Process::values}};

template <> inline constexpr std::tuple kFields<Followed>{
    Field{"processes", &Followed::processes},
    Field{"threads", &Followed::threads}};

template <> inline constexpr std::tuple kFields<HitTally>{
    Field{"stack", &HitTally::stack},
    Field{"size", &HitTally::size},
    Field{"count", &HitTally::count}};

template <> inline constexpr std::tuple kFields<ProbeHit>{
    Field{"time_ns", &ProbeHit::time},
    Field{"pid", &ProbeHit::pid},
    Field{"tid", &ProbeHit::tid},
    Field{"thread", &ProbeHit::thread},
    Field{"stack", &ProbeHit::stack},
    Field{"raw", &ProbeHit::raw},
    Field{"frames", &ProbeHit::frames}};

template <> inline constexpr std::tuple kFields<Probe>{
    Field{"name", &Probe::name},
    Field{"writes", &Probe::writes},
    Field{"module", &Probe::module},
    Field{"partial", &Probe::partial},
    Field{"hits", &Probe::hits},
    Field{"lost", &Probe::lost},
    Field{"on_ns", &Probe::on},
    Field{"off_ns", &Probe::off},
    Field{"tallies", &Probe::tallies},
    Field{"listed", &Probe::listed}};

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
    Field{"threads", &Profile::threads},
    Field{"followed", &Profile::followed},
    Field{"probes", &Profile::probes}};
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
std::string_view saved_name(PeerSearch search);
std::string_view saved_name(SocketRole role);
std::string_view saved_name(Speaker speaker);
std::string_view saved_name(Awaited kind);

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
