#include "record/worker/request_handler.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "target/refusal.h"

namespace hotstack {
namespace {

std::string explain_no_standing_tracer(const StandingTracer::Refused& refused) {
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
  StandingTracer* standing_tracer = stopper_.standing_tracer();
  switch (request.kind) {
    case Request::Kind::refresh:
      sampler_.refresh(refresh_ = request.number);
      break;
    case Request::Kind::release:
      for (; released_ < request.caught && !caught_.empty(); ++released_) {
        standing_tracer->release(caught_.front());
        caught_.pop_front();
      }
      break;
    case Request::Kind::detach:
    case Request::Kind::park:
      stood_down_ = true;
      detaching_ = request.number;
      sampler_.pause(true);
      if (standing_tracer == nullptr) break;
      request.kind == Request::Kind::park ? standing_tracer->detach_and_park()
                                          : standing_tracer->detach();
      break;
    case Request::Kind::resume:
      stood_down_ = false;
      detaching_ = 0;
      sampler_.leave_alone(request.apart);
      if (standing_tracer != nullptr) standing_tracer->resume();
      // The refresh attaches the threads again.
      sampler_.refresh(request.number);
      break;
  }
}

bool RequestHandler::pass_on_events(pid_t command) {
  bool command_ended = false;
  if (stopper_.standing_tracer() == nullptr) return false;
  for (const StandingTracer::Event& event : stopper_.standing_tracer()->take_events()) {
    if (const auto* caught = std::get_if<Caught>(&event)) {
      caught_.push_back(caught->pid);
      outbox_.send(*caught);
    } else if (const auto* ending = std::get_if<Ending>(&event)) {
      command_ended = command_ended || ending->pid == command;
      outbox_.send(*ending);
    } else if (const auto& refused = std::get<StandingTracer::Refused>(event);
               std::exchange(last_refused_, refused.pid) != refused.pid) {
      outbox_.send(message::Failure{explain_no_standing_tracer(refused)});
    }
  }
  return command_ended;
}

void RequestHandler::advance() {
  StandingTracer* standing_tracer = stopper_.standing_tracer();
  if (standing_tracer != nullptr) standing_tracer->check();
  if (detaching_ != 0 && (standing_tracer == nullptr || !standing_tracer->standing()) &&
      stopper_.settled()) {
    outbox_.send(message::Answered{std::exchange(detaching_, 0)});
  }
  if (refresh_ != 0 && sampler_.refreshed() >= refresh_) {
    namer_.ask(message::Answered{std::exchange(refresh_, 0)});
  }
}

}  // namespace hotstack
