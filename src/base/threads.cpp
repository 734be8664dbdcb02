#include "base/threads.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace ell {
namespace {

constexpr Index kStepsWorthSharing = 20000;
constexpr Index kStepsWorthAThread = 100000;

// Jobs follow one another within microseconds while a tree grows; waking a thread takes longer.
// Yields are rare, because in a sandbox each is dear, but they let a crowded core move on.
template <class Condition>
bool spin_until(Condition done) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kBetweenYields = std::chrono::microseconds(100);
  constexpr int kYields = 10;
  for (int yields = 0; yields < kYields; ++yields) {
    const auto limit = Clock::now() + kBetweenYields;
    do {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    } while (Clock::now() < limit);
    std::this_thread::yield();
  }
  return done();
}

}  // namespace

Index container_quota() {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? divide_up(quota, period) : 0;
}

int usable_cores() {
  Index cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  static const Index quota = container_quota();
  return static_cast<int>(greater<Index>(quota > 0 ? lesser(cores, quota) : cores, 1));
}

class Team::Crew {
 public:
  explicit Crew(int size) : threads_(size) {}

  ~Crew() {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    wake_.notify_all();
    // A worker's thread is known only once the one that hired it has ended.
    for (std::jthread& thread : threads_) thread = {};
  }

  int size() const { return static_cast<int>(threads_.size()); }
  bool is_inherited() const { return process_ != getpid(); }

  void grow_to(int workers) {
    if (workers > hired_) hire(std::exchange(hired_, workers), workers);
  }

  void run(Index tasks, const Task& task, const std::function<void()>& poll) {
    task_ = &task;
    tasks_ = tasks;
    next_task_ = 0;
    {
      const std::lock_guard lock(mutex_);
      open_job_ = ++jobs_;
    }
    wake_.notify_all();
    take_tasks(0, poll);
    // Only workers that joined in time are waited for, so a descheduled one delays nobody.
    open_job_ = 0;
    while (!spin_until([&] { return busy_ == 0; })) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  // Each new thread starts others, so that the caller goes straight to work. Where the system
  // allows no more threads, fewer do the tasks.
  void hire(int first, int end) try {
    if (first == end) return;
    threads_[first] = std::jthread([this, first, end] {
      const int middle = (first + 1 + end) / 2;
      hire(first + 1, middle);
      hire(middle, end);
      serve(first);
    });
  } catch (const std::exception&) {
    return;
  }

  void serve(int worker) {
    Index served = 0;
    Index job = 0;
    const auto called = [&] {
      job = open_job_;
      return closing_ || (job != 0 && job != served);
    };
    while (true) {
      if (!spin_until(called)) {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, called);
      }
      if (closing_) return;
      served = job;
      ++busy_;
      if (open_job_ == job) take_tasks(worker, nullptr);
      --busy_;
    }
  }

  void take_tasks(int worker, const std::function<void()>& poll) {
    try {
      for (Index i = next_task_++; i < tasks_; i = next_task_++) {
        (*task_)(i, worker);
        if (poll) poll();
      }
    } catch (...) {
      next_task_ = tasks_;
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  std::vector<std::jthread> threads_;  // by their workers' numbers
  pid_t process_ = getpid();
  int hired_ = 1;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  const Task* task_ = nullptr;
  Index tasks_ = 0;
  std::atomic<Index> next_task_{0};
  std::atomic<Index> open_job_{0};  // 0 between jobs
  Index jobs_ = 0;
  std::atomic<int> busy_{0};
  std::atomic<bool> closing_{false};
};

// A forked child has its parent's crews without their threads, so it cannot wait for them to end.
void Team::Dismiss::operator()(Crew* crew) const {
  if (!crew->is_inherited()) delete crew;
}

Team::Hired& Team::spare() {
  static Hired crew;
  return crew;
}

Team::Team(int size, std::function<void()> poll) : size_(size), poll_(std::move(poll)) {}

Team::~Team() {
  if (crew_) spare() = std::move(crew_);
}

void Team::run(Index tasks, Index steps, const Task& task) {
  const Index useful = lesser(lesser<Index>(size_, tasks), 1 + steps / kStepsWorthAThread);
  if (!crew_ && useful > 1) {
    const bool suits = spare() && spare()->size() == size_ && !spare()->is_inherited();
    crew_ = suits ? std::move(spare()) : Hired(new Crew(size_));
  }
  if (crew_ && tasks > 1 && steps >= kStepsWorthSharing) {
    crew_->grow_to(static_cast<int>(useful));
    return crew_->run(tasks, task, poll_);
  }
  for (Index i = 0; i < tasks; ++i) {
    task(i, 0);
    poll_();
  }
}

}  // namespace ell
