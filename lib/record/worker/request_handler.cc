#include "record/worker/request_handler.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "target/refusal.h"

namespace hotstack {
namespace {

std::string explain_no_sentry(const Sentry::Refused& refused) {
  const std::string lead = fmt::format("the signals of process {} cannot be caught: ", refused.pid);
  if (const auto tracer = ProcDir::open(refused.tracer)) {
    const ProcStatus holder = tracer->status().value_or({});
    return lead + fmt::format("{} (pid {}) traces it; detach that", holder.name, holder.process);
  }
  const auto dir = ProcDir::open(refused.pid);
  return lead + (dir ? explain_refusal(refused.pid, *dir) : "it has ended");
}

}  // namespace

bool RequestHandler::receive(const Fd& socket) {
  for (;;) {
    Request request;
    const ssize_t size = recv(socket.get(), &request, sizeof request, MSG_DONTWAIT);
    if (size != sizeof request) return size < 0 && (errno == EAGAIN || errno == EINTR);
    take(request);
  }
}

void RequestHandler::take(const Request& request) {
  Sentry* sentry = stopper_.sentry();
  switch (request.kind) {
    case Request::Kind::look:
      facts_deadline_.reset();
      sampler_.look(look_ = request.number);
      break;
    case Request::Kind::release:
      for (; released_ < request.caught && !caught_.empty(); ++released_) {
        sentry->release(caught_.front());
        caught_.pop_front();
      }
      break;
    case Request::Kind::stand_down:
    case Request::Kind::park:
      stood_down_ = true;
      stand_down_ = request.number;
      sampler_.pause(true);
      if (sentry == nullptr) break;
      request.kind == Request::Kind::park ? sentry->stand_down_and_park() : sentry->stand_down();
      break;
    case Request::Kind::resume:
      stood_down_ = false;
      stand_down_ = 0;
      sampler_.leave_alone(request.apart);
      if (sentry != nullptr) sentry->resume();
      // That is where threads are attached again.
      sampler_.look(request.number);
      break;
  }
}

bool RequestHandler::pass_on_events(pid_t command) {
  bool command_ended = false;
  if (stopper_.sentry() == nullptr) return false;
  for (const Sentry::Event& event : stopper_.sentry()->take_events()) {
    if (const auto* caught = std::get_if<Caught>(&event)) {
      caught_.push_back(caught->pid);
      outbox_.send(*caught);
    } else if (const auto* ending = std::get_if<Ending>(&event)) {
      command_ended = command_ended || ending->pid == command;
      outbox_.send(*ending);
    } else if (const auto& refused = std::get<Sentry::Refused>(event);
               std::exchange(last_refused_, refused.pid) != refused.pid) {
      outbox_.send(message::Failure{explain_no_sentry(refused)});
    }
  }
  return command_ended;
}

void RequestHandler::advance() {
  constexpr Nanos kLongestFacts = std::chrono::milliseconds(600);
  Sentry* sentry = stopper_.sentry();
  if (sentry != nullptr) sentry->check();
  if (stand_down_ != 0 && (sentry == nullptr || !sentry->standing()) && stopper_.settled()) {
    outbox_.send(message::Answered{std::exchange(stand_down_, 0)});
  }
  if (look_ == 0 || sampler_.looked() < look_) return;
  if (!facts_deadline_) {
    facts_deadline_ = Clock::now() + kLongestFacts;
    facts_.look(look_);
  }
  if (facts_.looked() >= look_ || Clock::now() > *facts_deadline_) {
    namer_.ask(message::Answered{std::exchange(look_, 0)});
  }
}

}  // namespace hotstack
