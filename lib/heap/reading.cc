#include "heap/reading.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "os/limits/inherited.h"
#include "os/tasks/forked.h"
#include "os/verbose.h"
#include "record/protocol/packing.h"

namespace hotstack::heap {
namespace {

enum class News : uint8_t { progress, verbose, report, failure, done };

struct NewsHeader {
  uint64_t size;
  News kind;
};

void send_news(int pipe, News kind, std::string_view content) {
  std::string bytes;
  packing::put(NewsHeader{content.size(), kind}, bytes);
  if (write_all(pipe, bytes.append(content)).code != 0) _exit(1);
}

[[noreturn]] void be_reader(const std::function<void(const Observer&)>& work, int pipe,
                            const std::set<int>& kept) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  volunteer_for_oom_kill();
  // It may be stuck for good, and must not keep a pipe of the user's open.
  close_all_but(kept);
  if (verbose_sink())
    verbose_sink() = [pipe](const std::string& text) { send_news(pipe, News::verbose, text); };
  const auto send_report = [pipe](const Report& report) {
    std::string bytes;
    packing::put(report, bytes);
    send_news(pipe, News::report, bytes);
  };
  try {
    work({[pipe](const std::string& text) { send_news(pipe, News::progress, text); }, send_report});
    send_news(pipe, News::done, "");
  } catch (const std::bad_alloc&) {
    send_news(pipe, News::failure, "out of memory while reading the heap");
  } catch (const std::exception& error) {
    send_news(pipe, News::failure, error.what());
  }
  _exit(0);
}

}  // namespace

Reading::Reading(const Target& target, const Request& request) {
  const auto work = [&](const Observer& observer) {
    observer.interim(examine(*open_process(target.pid, target.dir), request, observer));
  };
  start(work, {target.dir.fd()});
}

Reading::Reading(const std::unique_ptr<Subject>& subject, const Request& request) {
  start([&](const Observer& observer) { observer.interim(examine(*subject, request, observer)); },
        subject->descriptors());
}

void Reading::start(const std::function<void(const Observer&)>& work, std::set<int> kept) {
  Pipe pipe = Pipe::create();
  kept.insert(pipe.write.get());
  child_ = fork();
  if (child_ < 0) {
    throw Error("cannot start a process: " + Errno{}.text() + "; raise the limit on processes");
  }
  if (child_ == 0) be_reader(work, pipe.write.get(), kept);
  pipe_ = std::move(pipe.read);
  fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
}

Reading::~Reading() { end(""); }

void Reading::end(const std::string& failure) {
  if (!pipe_) return;
  failure_ = failure;
  pipe_.reset();
  // Somebody else may have reaped it, and some waits in the kernel ignore even SIGKILL.
  if (waitpid(child_, nullptr, WNOHANG) == 0) kill(child_, SIGKILL);
  for (int tries = 0; tries < 200 && waitpid(child_, nullptr, WNOHANG) == 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

bool Reading::pump() {
  std::array<char, 16384> buffer;
  while (pipe_) {
    const ssize_t size = read(pipe_.get(), buffer.data(), buffer.size());
    if (size < 0) break;
    last_sign_ = Clock::now();
    received_.append(buffer.data(), size);
    take_messages();
    if (size == 0) end("the process that reads the heap has died, perhaps for lack of memory");
  }
  if (pipe_) check_for_stall();
  return !pipe_;
}

void Reading::take_messages() {
  for (NewsHeader header{}; received_.size() >= sizeof header;) {
    std::string_view content = received_;
    packing::get(header, content);
    if (content.size() < header.size) return;
    content = content.substr(0, header.size);
    if (header.kind == News::progress) progress_ = content;
    if (header.kind == News::verbose) verbose("{}", content);
    if (header.kind == News::report) packing::get(report_.emplace(), content);
    if (header.kind == News::failure || header.kind == News::done) end(std::string(content));
    received_.erase(0, sizeof header + header.size);
  }
}

void Reading::check_for_stall() {
  constexpr Nanos kPatience = std::chrono::seconds(2);
  const Nanos cpu_time = process_cpu_time(child_).value_or(Nanos{});
  if (std::exchange(cpu_time_, cpu_time) != cpu_time) last_sign_ = Clock::now();
  if (Clock::now() - last_sign_ < kPatience) return;
  const auto dir = ProcDir::open(child_);
  if (dir && dir->status().value_or({}).state == 'R') return;  // it only lacks a CPU
  end("a read of the process's memory or files does not return; `hotstack dump` shows what it "
      "waits for");
}

}  // namespace hotstack::heap
