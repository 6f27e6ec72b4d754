// The part of fields.h that is about a process's facts.
#pragma once

#include <string_view>
#include <tuple>

#include "profile/process_facts.h"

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
    Field{"cpu_ns", &Usage::cpu_time},
    Field{"open_files", &Usage::open_files},
    Field{"threads", &Usage::threads},
    Field{"address_space_bytes", &Usage::address_space}};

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
    Field{"timed", &MutexWait::timed},
    Field{"readers", &MutexWait::readers},
    Field{"offset", &MutexWait::offset}};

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

template <> inline constexpr std::tuple kFields<LockMention>{
    Field{"lock", &LockMention::lock},
    Field{"tid", &LockMention::tid},
    Field{"functions", &LockMention::functions}};

template <> inline constexpr std::tuple kFields<FutexVariable>{
    Field{"address", &FutexVariable::address},
    Field{"name", &FutexVariable::name}};

template <> inline constexpr std::tuple kFields<CallTally>{
    Field{"tid", &CallTally::tid},
    Field{"syscall", &CallTally::syscall},
    Field{"result", &CallTally::result},
    Field{"object", &CallTally::object},
    Field{"count", &CallTally::count},
    Field{"since_ns", &CallTally::since},
    Field{"until_ns", &CallTally::until},
    Field{"interval_ns", &CallTally::interval},
    Field{"by_children", &CallTally::by_children}};

template <> inline constexpr std::tuple kFields<Disposition>{
    Field{"forked", &Disposition::forked},
    Field{"catches_interrupt", &Disposition::catches_interrupt},
    Field{"catches_others", &Disposition::catches_others},
    Field{"asleep", &Disposition::asleep},
    Field{"calls_unseen", &Disposition::calls_unseen},
    Field{"leaves_sigterm", &Disposition::leaves_sigterm}};

template <> inline constexpr std::tuple kFields<Peer>{
    Field{"pid", &Peer::pid},
    Field{"name", &Peer::name},
    Field{"fd", &Peer::fd}};

template <> inline constexpr std::tuple kFields<FarEnd>{
    Field{"search", &FarEnd::search},
    Field{"peers", &FarEnd::peers},
    Field{"unread", &FarEnd::unread},
    Field{"unaccepted", &FarEnd::unaccepted}};

template <> inline constexpr std::tuple kFields<Channel>{
    Field{"fd", &Channel::fd},
    Field{"kind", &Channel::kind},
    Field{"name", &Channel::name},
    Field{"role", &Channel::role},
    Field{"watched", &Channel::watched},
    Field{"hung_up", &Channel::hung_up},
    Field{"unread", &Channel::unread},
    Field{"unsent", &Channel::unsent},
    Field{"still_ns", &Channel::still},
    Field{"last_speaker", &Channel::last_speaker},
    Field{"far", &Channel::far}};

template <> inline constexpr std::tuple kFields<ChannelWait>{
    Field{"tid", &ChannelWait::tid},
    Field{"syscall", &ChannelWait::syscall},
    Field{"reads", &ChannelWait::reads},
    Field{"writes", &ChannelWait::writes},
    Field{"locks", &ChannelWait::locks},
    Field{"not_open", &ChannelWait::not_open},
    Field{"unlisted", &ChannelWait::unlisted},
    Field{"children", &ChannelWait::children},
    Field{"timed", &ChannelWait::timed},
    Field{"holders", &ChannelWait::holders}};

template <> inline constexpr std::tuple kFields<FileProgress>{
    Field{"name", &FileProgress::name},
    Field{"written", &FileProgress::written},
    Field{"position", &FileProgress::position},
    Field{"size", &FileProgress::size},
    Field{"bytes_per_second", &FileProgress::bytes_per_second}};

template <> inline constexpr std::tuple kFields<Pile>{
    Field{"name", &Pile::name},
    Field{"count", &Pile::count},
    Field{"added", &Pile::added}};

template <> inline constexpr std::tuple kFields<DescriptorCensus>{
    Field{"taken", &DescriptorCensus::taken},
    Field{"channels", &DescriptorCensus::channels},
    Field{"waits", &DescriptorCensus::waits},
    Field{"files", &DescriptorCensus::files},
    Field{"piles", &DescriptorCensus::piles},
    Field{"children", &DescriptorCensus::children},
    Field{"live_children", &DescriptorCensus::live_children},
    Field{"zombies", &DescriptorCensus::zombies},
    Field{"added_zombies", &DescriptorCensus::added_zombies},
    Field{"connections", &DescriptorCensus::connections},
    Field{"active_connections", &DescriptorCensus::active_connections}};

template <> inline constexpr std::tuple kFields<RuntimeWait>{
    Field{"kind", &RuntimeWait::kind},
    Field{"what", &RuntimeWait::what},
    Field{"address", &RuntimeWait::address},
    Field{"holders", &RuntimeWait::holders},
    Field{"inferred", &RuntimeWait::inferred},
    Field{"timed", &RuntimeWait::timed},
    Field{"owed", &RuntimeWait::owed},
    Field{"fd", &RuntimeWait::fd},
    Field{"shared_as", &RuntimeWait::shared_as},
    Field{"other_holder", &RuntimeWait::other_holder}};

template <> inline constexpr std::tuple kFields<SharedLock>{
    Field{"key", &SharedLock::key},
    Field{"holder", &SharedLock::holder}};

template <> inline constexpr std::tuple kFields<ThreadWait>{
    Field{"tid", &ThreadWait::tid},
    Field{"since_ns", &ThreadWait::since},
    Field{"restless", &ThreadWait::restless},
    Field{"wait", &ThreadWait::wait}};

template <> inline constexpr std::tuple kFields<TaskGroup>{
    Field{"name", &TaskGroup::name},
    Field{"ids", &TaskGroup::ids},
    Field{"stack", &TaskGroup::stack},
    Field{"origin", &TaskGroup::origin},
    Field{"wait", &TaskGroup::wait},
    Field{"since_ns", &TaskGroup::since},
    Field{"on_thread", &TaskGroup::on_thread}};

template <> inline constexpr std::tuple kFields<TaskCount>{
    Field{"time_ns", &TaskCount::time},
    Field{"count", &TaskCount::count}};

template <> inline constexpr std::tuple kFields<HeapUse>{
    Field{"used_bytes", &HeapUse::used},
    Field{"most_bytes", &HeapUse::most}};

template <> inline constexpr std::tuple kFields<RollCall>{
    Field{"waits", &RollCall::waits},
    Field{"noun", &RollCall::noun},
    Field{"tasks", &RollCall::tasks},
    Field{"counts", &RollCall::counts},
    Field{"heap", &RollCall::heap},
    Field{"shared_locks", &RollCall::shared_locks}};

template <> inline constexpr std::tuple kFields<ProcessFacts>{
    Field{"environment", &ProcessFacts::environment},
    Field{"usage", &ProcessFacts::usage},
    Field{"limits", &ProcessFacts::limits},
    Field{"objects", &ProcessFacts::objects},
    Field{"mutex_waits", &ProcessFacts::mutex_waits},
    Field{"mutex_holds", &ProcessFacts::mutex_holds},
    Field{"forks", &ProcessFacts::forks},
    Field{"lock_mentions", &ProcessFacts::lock_mentions},
    Field{"variables", &ProcessFacts::variables},
    Field{"calls", &ProcessFacts::calls},
    Field{"census", &ProcessFacts::census},
    Field{"disposition", &ProcessFacts::disposition},
    Field{"title", &ProcessFacts::title},
    Field{"setup", &ProcessFacts::setup},
    Field{"roll_call", &ProcessFacts::roll}};
// clang-format on

}  // namespace hotstack
