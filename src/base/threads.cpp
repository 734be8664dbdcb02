#include "base/threads.h"

#include <sched.h>

#include <chrono>
#include <fstream>
#include <thread>
#include <utility>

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

struct Team::Worker {
  std::jthread thread;
};

Team::Team(int size, std::function<void()> poll) : size_(size), poll_(std::move(poll)) {}

Team::~Team() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  // A worker's thread is known only once the one that hired it has ended.
  for (Worker& worker : workers_) worker.thread = {};
}

void Team::run(Index tasks, Index steps, const Task& task) {
  const Index useful = lesser(lesser<Index>(size_, tasks), 1 + steps / kStepsWorthAThread);
  if (useful > hired_) {
    workers_.resize(size_);
    const int first = std::exchange(hired_, static_cast<int>(useful));
    hire(first, hired_);
  }
  task_ = &task;
  tasks_ = tasks;
  next_task_ = 0;
  if (!workers_.empty() && tasks > 1 && steps >= kStepsWorthSharing) {
    {
      const std::lock_guard lock(mutex_);
      open_job_ = ++jobs_;
    }
    wake_.notify_all();
  }
  take_tasks(0);
  // Only workers that joined in time are waited for, so a descheduled one delays nobody.
  open_job_ = 0;
  while (!spin_until([&] { return busy_ == 0; })) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// Each new thread starts others, so that the caller goes straight to work. Where the system allows
// no more threads, fewer do the tasks.
void Team::hire(int first, int end) try {
  if (first == end) return;
  workers_[first].thread = std::jthread([this, first, end] {
    const int middle = (first + 1 + end) / 2;
    hire(first + 1, middle);
    hire(middle, end);
    serve(first);
  });
} catch (const std::exception&) {
  return;
}

void Team::serve(int worker) {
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
    if (open_job_ == job) take_tasks(worker);
    --busy_;
  }
}

void Team::take_tasks(int worker) {
  try {
    for (Index i = next_task_++; i < tasks_; i = next_task_++) {
      (*task_)(i, worker);
      if (worker == 0) poll_();
    }
  } catch (...) {
    next_task_ = tasks_;
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
}

}  // namespace ell
