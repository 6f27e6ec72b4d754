// What hotstack was started with, changes for itself, and owes to the programs that it starts.
#pragma once

namespace hotstack {

// The first thing that `main` does. Afterwards, children that end can be waited for.
void note_inheritance();

// Makes this process the first that the kernel kills when memory runs out.
void volunteer_for_oom_kill();

// Where transparent huge pages are on, one touch of a stack or a heap can take 2 MiB.
void avoid_huge_pages();

// For a child that is about to exec: undoes those two, and any raising of the limit on open files.
void restore_inherited_limits();
// The same for the signal mask, and for SIGCHLD's disposition.
void restore_inherited_signals();

}  // namespace hotstack
