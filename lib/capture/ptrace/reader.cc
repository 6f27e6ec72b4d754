#include "capture/ptrace/reader.h"

#include "os/tasks/scheduling.h"

namespace hotstack {

StationReader::StationReader() : thread_([this] { serve(); }) { started_.wait(); }

void StationReader::serve() {
  run_ahead_of_others();
  cpu_ = -1;
  reading_ = false;
  started_.post();
  for (;;) {
    wake_.wait();
    const std::shared_ptr<Job> job = std::move(job_);
    job->work();
    reading_ = false;
    job->done.post();
  }
}

bool StationReader::run(std::function<void()> work, Nanos patience) {
  const auto job = job_ = std::make_shared<Job>();
  job->work = std::move(work);
  reading_ = true;
  wake_.post();
  return job->done.wait_until(Clock::now() + patience);
}

bool StationReader::move_to(int cpu, Nanos patience) {
  return cpu_ == cpu || run([this, cpu] { run_on(cpu_ = cpu); }, patience);
}

}  // namespace hotstack
