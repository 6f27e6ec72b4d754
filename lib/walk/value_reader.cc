#include "walk/value_reader.h"

#include "symbolize/demangle.h"
#include "symbolize/module_namer.h"

namespace hotstack {
namespace {

using PlaceValuesList = std::vector<message::PlaceValues>;

constexpr size_t kMostBytesOfStack = 256 << 10;
// Each follows one more pointer: to a variable, to what that points to, and on to its texts.
constexpr int kMostFetches = 6;

// Returns what the frame tells of its callee.
values::CallUnderWay read_step(const ValueRequest::Step& step, const values::CallUnderWay& call,
                               const ValueRequest& request, FileNamer& files,
                               values::StackMemory& memory, message::PlaceValues& place) {
  std::optional<values::ReadFrame> frame;
  const auto read = [&](ModuleNamer& module) {
    const values::Declarations* code = module.declarations_at(step.code->address);
    if (code == nullptr) return;
    place.lack = kNoVariablesInIt;
    if (!code->lacks_variables) frame = values::read_frame(*code, step.frame, call, memory);
  };
  for (int fetches = 0;; ++fetches) {
    if (!files.consult(step.code->module, read)) place.lack = "its file cannot be read";
    if (fetches == kMostFetches || !memory.fetch(request.read_pages)) break;
  }
  if (!frame) return {};
  for (values::ReadFrame::Scope& scope : frame->scopes) {
    place.scopes.push_back({demangle(scope.function),
                            scope.left_out > 0 ? values::more_variables(scope.left_out) : "",
                            std::move(scope.variables)});
  }
  return std::move(frame->call);
}

// From the outermost frame, since a caller may know what its callee's arguments were.
PlaceValuesList read_steps(const ValueRequest& request, FileNamer& files,
                           values::StackMemory memory) {
  PlaceValuesList places(request.steps.size());
  values::CallUnderWay call;
  for (size_t i = places.size(); i-- > 0;) {
    const ValueRequest::Step& step = request.steps[i];
    places[i] = step.values;
    call = step.code ? read_step(step, call, request, files, memory, places[i])
                     : values::CallUnderWay();
  }
  return places;
}

// What the copy lacks is unavailable, as a whole or as a part of a value.
bool may_lack_memory(const NamedValue& variable) {
  return variable.lack == kUnavailable || variable.value.find(kUnavailable) != std::string::npos;
}

std::vector<message::ScopeValues*> scopes_in(PlaceValuesList& places) {
  std::vector<message::ScopeValues*> scopes;
  for (message::PlaceValues& place : places) {
    for (message::ScopeValues& scope : place.scopes) scopes.push_back(&scope);
  }
  return scopes;
}

// A thread that has not run still has that stack, so whatever is read meanwhile is of a moment at
// which it had it. But a value that differs from its first reading is being changed by another
// thread, and its parts may not belong together.
void confirm(PlaceValuesList& places, const ValueRequest& request, FileNamer& files) {
  const std::vector<message::ScopeValues*> first = scopes_in(places);
  const auto is_in_doubt = [](const message::ScopeValues* scope) {
    return std::ranges::any_of(scope->variables, [](const NamedValue& variable) {
      return variable.read_later || may_lack_memory(variable);
    });
  };
  const std::function<bool()>& stands_still = request.options.stands_still;
  if (!stands_still || std::ranges::none_of(first, is_in_doubt) || !stands_still()) return;
  PlaceValuesList again = read_steps(request, files, values::StackMemory());
  const std::vector<message::ScopeValues*> second = scopes_in(again);
  if (first.size() != second.size() || !stands_still()) return;
  for (size_t i = 0; i < first.size(); ++i) {
    const std::vector<NamedValue>& later = second[i]->variables;
    auto next = later.begin();
    for (NamedValue& variable : first[i]->variables) {
      const auto same = std::ranges::find(next, later.end(), variable.name, &NamedValue::name);
      if (same == later.end()) continue;
      next = same + 1;
      if (same->lack.empty() && (same->value == variable.value || may_lack_memory(variable)))
        variable = *same;
    }
  }
}

}  // namespace

size_t size_of_values(const message::PlaceValues& place) {
  size_t size = sizeof place;
  for (const message::ScopeValues& scope : place.scopes) {
    for (const NamedValue& variable : scope.variables)
      size += sizeof variable + variable.name.size() + variable.type.size() + variable.value.size();
  }
  return size;
}

void answer_values(ValueRequest request, FileNamer& files) {
  PlaceValuesList all = read_steps(request, files, values::StackMemory(std::move(request.copy)));
  confirm(all, request, files);
  PlaceValuesList shown;
  size_t size = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!request.steps[i].shown) continue;
    if (shown.size() == request.options.most_frames || size > kMostBytesOfStack) {
      shown.push_back({all[i].place, {}, "this and further frames are not read"});
      break;
    }
    size += size_of_values(all[i]);
    shown.push_back(std::move(all[i]));
  }
  request.options.done(std::move(shown));
}

}  // namespace hotstack
