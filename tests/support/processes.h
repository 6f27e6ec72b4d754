// What /proc tells of the processes that a test started.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace hotstack::test {

// The state of a process or thread as /proc spells it; X if there is none.
char state_letter(pid_t id);

// In rising order, which is not that of their birth once ids have wrapped around.
std::vector<pid_t> threads_of(pid_t process);
// Throws if there is none.
pid_t thread_named(pid_t process, const std::string& name);

// Waits until each thread of the process and of its descendants is at rest, has ended, or has had
// time to get where it is going. On a loaded machine a thread can otherwise stand for a whole
// profile in its start-up, or in the write of "ready". Throws if that does not come.
void await_settled(pid_t process);

// How often the thread has slept or been stopped.
uint64_t voluntary_switches(pid_t tid);

bool is_wholly_stopped(pid_t process);
// Sends SIGSTOP, and waits until every thread has stopped. Throws if that does not come.
void stop_process(pid_t process);

}  // namespace hotstack::test
