#include "heap/examine.h"

#include <fmt/format.h>

#include <thread>

#include "analyze/words.h"
#include "heap/damage.h"
#include "heap/leaks.h"

namespace hotstack::heap {
namespace {

using std::chrono::milliseconds;

constexpr int kLeastPasses = 5;
// A small heap is read more often, since that costs nothing.
constexpr int kAmplePasses = 16;
constexpr Nanos kAmpleTime = milliseconds(1000);
constexpr int kMostPasses = 40;
// A pointer on its way between two threads gets that long to arrive.
constexpr Nanos kBetweenPasses = milliseconds(25);

uint64_t bytes_in(const Layout& layout) {
  uint64_t bytes = 0;
  for (const Segment& segment : layout.segments) bytes += segment.range.size();
  return bytes;
}

class Examination {
 public:
  Examination(Subject& subject, const Request& request, const Observer& observer)
      : subject_(subject), request_(request), observer_(observer) {}

  Report run() {
    report_ = {.pid = subject_.access()->pid(), .name = subject_.name(), .live = subject_.live()};
    arenas_ = Arenas::find(memory_, areas_);
    if (request_.scope == Request::Scope::damage && !is_crash_in_library()) return report_;
    if (!arenas_) refuse_other_allocator(subject_, files_, areas_, std::nullopt);
    report_.malloc_file = arenas_->file();
    damage_.emplace(arenas_->file(), crash_);

    Pass pass = begin_pass("Walking the heap");
    if (request_.scope != Request::Scope::damage) {
      warn(refuse_other_allocator(subject_, files_, areas_, bytes_in(pass.layout)));
    }
    blocks_.emplace(memory_, pass.layout, caches_, pass.oddities, [this](uint64_t n) { spend(n); });
    damage_->add(memory_, pass, has_run());
    if (request_.scope != Request::Scope::damage) take_census(pass);
    if (request_.scope == Request::Scope::census) return report_;
    if (observer_.interim) observer_.interim(report_);

    const Instant began = Clock::now();
    for (passes_ = 1; passes_ < kMostPasses; ++passes_) {
      const bool enough = !has_run_ || passes_ >= kAmplePasses ||
                          (passes_ >= kLeastPasses && Clock::now() - began > kAmpleTime);
      // Even what stands still may have been caught while it moved chunks between lists.
      const bool for_leaks =
          leaks_ && leaks_->lost() > 0 &&
          (has_run_ ? !enough || !leaks_->settled() : passes_ == 1 && !pass.still);
      const bool for_damage =
          !damage_->empty() && (!enough || (subject_.live() && !damage_->witnessed()));
      if (!for_leaks && !for_damage) break;
      if (subject_.live()) std::this_thread::sleep_for(kBetweenPasses);
      pass = check_again(for_leaks);
    }
    conclude(pass);
    return report_;
  }

 private:
  void warn(const std::string& text) {
    if (!text.empty()) report_.warnings.push_back(text);
  }

  void spend(uint64_t bytes) {
    spent_ += bytes;
    if (spent_ > request_.most_memory) throw Error(request_.out_of_memory);
  }

  void on_read(uint64_t bytes) {
    read_ += bytes;
    if (!observer_.progress || Clock::now() < next_progress_) return;
    next_progress_ = Clock::now() + milliseconds(50);
    observer_.progress(to_read_ == 0 ? stage_
                                     : fmt::format("{}: {}% of {}", stage_,
                                                   std::min<uint64_t>(read_ * 100 / to_read_, 99),
                                                   size_words(to_read_)));
  }

  void begin_stage(std::string stage, uint64_t bytes) {
    stage_ = std::move(stage);
    read_ = 0;
    to_read_ = bytes;
  }

  bool is_crash_in_library() const {
    const auto thread = std::ranges::find(first_threads_, crash_.tid, &ThreadView::tid);
    if (!arenas_ || thread == first_threads_.end()) return false;
    const Area* code = area_at(areas_, thread->pc);
    return crash_.in_malloc || (code != nullptr && code->mapping.path == arenas_->file());
  }

  // Since the last call. The clock may lag for a thread that is on a CPU.
  bool has_run() {
    if (!subject_.live()) return false;
    const bool running = std::ranges::count(subject_.threads(), 0, &ThreadView::pc) > 0;
    const Nanos now = subject_.cpu_time();
    const bool ran = std::exchange(cpu_time_, now) != now;
    has_run_ = has_run_ || ran || running;
    return ran;
  }

  Pass begin_pass(std::string stage) {
    begin_stage(stage, 0);
    Pass pass{.threads = subject_.threads()};
    pass.layout = request_.scope == Request::Scope::damage
                      ? arenas_->read_arenas(memory_, subject_.areas())
                      : arenas_->read(memory_, subject_.areas());
    pass.still = !has_run_ && std::ranges::none_of(pass.threads, [&](const ThreadView& thread) {
      return may_be_in_malloc(thread, pass.layout.areas, arenas_->file());
    });
    if (request_.scope == Request::Scope::all) pass.words_in_kernel = subject_.words_in_kernel();
    begin_stage(std::move(stage), bytes_in(pass.layout));
    return pass;
  }

  void count_free(Range chunk) {
    Totals& totals = report_.totals;
    totals.free_bytes += chunk.size();
    if (!subject_.live()) return;
    const bool has_pages = chunk.size() >= 2 * subject_.page_size();
    *totals.free_resident_bytes += has_pages ? *subject_.resident_bytes(chunk) : chunk.size();
  }

  void take_census(const Pass& pass) {
    const uint64_t heap_bytes = bytes_in(pass.layout);
    if (request_.scope == Request::Scope::all) {
      spend(blocks_->size() * LeakSearch::kMemoryPerBlock);
      const uint64_t link_memory = std::min(std::max<uint64_t>(heap_bytes / 11, 4 << 20),
                                            (request_.most_memory - spent_) / 2);
      leaks_.emplace(memory_, *blocks_, caches_, link_memory);
      begin_stage("Looking for pointers outside the heap", 0);
      leaks_->begin_first(pass);
    }
    begin_stage("Sorting the blocks", heap_bytes);
    Totals& totals = report_.totals;
    totals = {.arenas = pass.layout.arenas.size(), .anonymous_bytes = subject_.anonymous_bytes()};
    if (subject_.live()) totals.free_resident_bytes = 0;
    auto table = caches_.tables().begin();
    blocks_->for_each([&](Blocks::Id id, Range chunk, const Segment& segment) {
      using enum Chunk::Use;
      Blocks::State& state = (*blocks_)[id];
      const Range block = state.use == unknown ? chunk : block_in(chunk, segment);
      while (table != caches_.tables().end() && *table < chunk.start) ++table;
      const bool is_table = table != caches_.tables().end() && *table == chunk.start;
      GroupId group = 0;
      if (state.use == used) {
        memory_.advance(chunk.start, segment.range.end);
        if (has_run_ && caches_.is_key(memory_.word_or_zero(block.start + 8))) state.use = free;
      }
      if (state.use == free) {
        count_free(chunk);
      } else if (state.use == unknown) {
        totals.unread_bytes += chunk.size();
      } else if (!is_table) {
        group = census_.add(block);
        ++totals.blocks;
        totals.bytes += block.size();
        totals.mapped_blocks += segment.is_mapped_chunk() ? 1 : 0;
        totals.mapped_bytes += segment.is_mapped_chunk() ? block.size() : 0;
      }
      if (leaks_ && (is_table || state.use == free)) leaks_->exempt(id);
      if (leaks_) leaks_->add(id, block, group);
    });
    if (leaks_) leaks_->end_pass();
    has_run();
    report_.groups = census_.groups();
    std::ranges::stable_sort(report_.groups, std::greater(), &Group::bytes);
    if (!pass.layout.complete) warn("some of malloc's memory was not found, and is not counted");
  }

  Pass check_again(bool for_leaks) {
    Pass pass = begin_pass(fmt::format("Checking what was found, pass {}", passes_ + 1));
    if (for_leaks) leaks_->begin_next(pass);
    const auto on_cached = [&](uint64_t chunk) {
      if (for_leaks) leaks_->add_cached(chunk);
    };
    caches_.follow(memory_, pass.layout, on_cached, pass.oddities);
    for (const Segment& segment : pass.layout.segments) {
      ChunkWalk walk(memory_, pass.layout, segment, pass.oddities);
      while (const auto chunk = walk.next()) {
        if (chunk->use == Chunk::Use::used) caches_.consider(memory_, chunk->range, segment);
        if (for_leaks) leaks_->check(*chunk, segment, pass);
      }
    }
    if (for_leaks) leaks_->end_pass();
    damage_->add(memory_, pass, has_run());
    return pass;
  }

  // Each may have the block that it is freeing or moving in a register of malloc's own.
  uint64_t waiting_in_malloc(const Pass& pass) const {
    if (!subject_.live()) return 0;
    return std::ranges::count_if(pass.threads, [&](const ThreadView& thread) {
      const auto is_awaited = [&](const Arena& arena) {
        return thread.registers.at(0) == arena.range.start;
      };
      return !thread.syscall.empty() && (may_be_in_malloc(thread, areas_, arenas_->file()) ||
                                         std::ranges::any_of(pass.layout.arenas, is_awaited));
    });
  }

  void conclude(const Pass& last) {
    begin_stage("Grouping what was found", 0);
    memory_.forget();
    report_.damage = damage_->conclude(memory_, *blocks_, census_);
    // malloc aborts before a second free has left a trace.
    if (const std::string said = report_.damage.empty() ? files_.abort_message() : "";
        said.starts_with("free(): double free detected") ||
        said.starts_with("double free or corruption (fasttop)")) {
      report_.damage.push_back({.part = "double-free"});
    }
    report_.damage_checked = damage_->witnessed() || !report_.damage.empty();
    if (!report_.damage_checked) {
      warn("the heap could not be checked for damage, since a thread stood inside malloc");
    }
    for (const std::string& warning : subject_.warnings()) warn(warning);
    if (!leaks_ || !report_.damage.empty()) return;

    const uint64_t missing = leaks_->missing_bytes();
    if (missing > 0) {
      warn(fmt::format(
          "{} that may hold pointers {}, so only a leak of very many blocks is certain",
          size_words(missing),
          subject_.live() ? "are not in its memory now, and left so" : "are not in the core"));
    }
    report_.leaks_checked = true;
    if (leaks_->lost() == 0) return;
    // Unseen memory must be able to account for no more than a twentieth of a leak.
    const uint64_t unseen = unseen_registers(subject_, memory_, areas_, subject_.threads()) +
                            (leaks_->noisy() ? 16 : 0) + 2 * waiting_in_malloc(last) +
                            missing / 8 * 20;
    report_.lost = leaks_->conclude(last, census_.groups(), unseen);
    const auto polls = [](const ThreadView& one) { return one.syscall.starts_with("epoll_"); };
    if (!subject_.live() && std::ranges::any_of(last.threads, polls)) {
      warn(
          "a core lacks the epoll entries, so a block that only one of those points to looks lost");
    }
  }

  Subject& subject_;
  const Request& request_;
  const Observer& observer_;
  const Crash crash_{
      subject_.crashed_thread() != 0 ? subject_.crashed_thread() : request_.crashed_thread,
      request_.crashed_in_malloc};

  std::string stage_ = "Looking for malloc's arenas";
  uint64_t read_ = 0;
  uint64_t to_read_ = 0;
  Instant next_progress_{};
  uint64_t spent_ = 0;

  Nanos cpu_time_ = subject_.cpu_time();
  const std::vector<ThreadView> first_threads_ = subject_.threads();
  bool has_run_ = subject_.live() && std::ranges::count(first_threads_, 0, &ThreadView::pc) > 0;
  int passes_ = 0;

  const std::vector<Area> areas_ = subject_.areas();
  Memory memory_{subject_, [this](uint64_t bytes) { on_read(bytes); }};
  Files files_{subject_, memory_, areas_};
  Census census_{memory_, files_, areas_};
  Caches caches_;
  std::optional<Arenas> arenas_;
  std::optional<Blocks> blocks_;
  std::optional<LeakSearch> leaks_;
  std::optional<DamageSearch> damage_;
  Report report_;
};

}  // namespace

Report examine(Subject& subject, const Request& request, const Observer& observer) {
  return Examination(subject, request, observer).run();
}

}  // namespace hotstack::heap
