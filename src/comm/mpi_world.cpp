#include "comm/mpi_world.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "comm/mpi_queue.h"

namespace ell::mpi {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

enum Purpose { kBegin, kEnd, kLeave };

// Errors within MPI end the job, whatever Rmpi or pbdMPI has asked for.
MPI_Comm copy_of_world() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  return comm;
}

bool is_over(MPI_Request& request) {
  int flag = 0;
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  return flag != 0;
}

class MpiWorld final : public Ranks {
 public:
  explicit MpiWorld(Host host) : host_(host) {
    MPI_Comm_rank(payloads_, &rank_);
    MPI_Comm_size(payloads_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int host_rank() const override { return host_.rank; }
  int host_size() const override { return host_.size; }
  double cores() const override { return host_.cores; }
  Index bytes_sent() const override { return bytes_sent_; }

  std::unique_ptr<Exchange> start_all_reduce(Span<std::int64_t> values, Fold fold) override {
    return start(mpi::all_reduce(channel(), values, fold));
  }

  std::unique_ptr<Exchange> start_all_to_all(const Shares& shares, char* into,
                                             Index bytes_from_each) override {
    return start(mpi::all_to_all(channel(), shares, into, bytes_from_each));
  }

  std::unique_ptr<Exchange> start_all_gather(Span<char> all,
                                             const std::vector<Index>& counts) override {
    return start(mpi::all_gather(channel(), all, counts));
  }

  void broadcast(Span<char> bytes, int root) override {
    start(mpi::broadcast(channel(), bytes, root))->wait();
  }

  void progress() override {
    queue_.advance();
    if (!failure_ && is_alarmed()) recover(nullptr);
    if (failure_) throw Error(*failure_);
  }

  void begin_call(WorldOptions options) override {
    options_ = std::move(options);
    failure_.reset();
    start(meeting(channel(), kBegin))->wait();
  }

  void end_call() override {
    start(meeting(channel(), kEnd))->wait();
    ++era_;
  }

  std::optional<Error> fail_call(const Error& mine) override {
    if (!failure_ && recover(&mine) == rank_) failure_.reset();
    return std::exchange(failure_, std::nullopt);
  }

  void leave() override {
    options_.poll = nullptr;
    for (;;) {
      const std::shared_ptr<Call> call = queue_.push(meeting(channel(), kLeave), rank_);
      spin_until([&] { return call->is_settled() || is_alarmed(); });
      if (call->stage == Call::Stage::kOver) return;
      recover(nullptr, call.get());
    }
  }

 private:
  class Pending final : public Exchange {
   public:
    Pending(MpiWorld& world, std::shared_ptr<Call> call) : world_(world), call_(std::move(call)) {}
    ~Pending() override { world_.abandon(*call_); }
    void wait() override { world_.wait(*call_); }

   private:
    MpiWorld& world_;
    std::shared_ptr<Call> call_;
  };

  // What each rank tells the others once any has failed.
  struct Report {
    Index calls;
    bool has_failed;
    Fault fault;
    char message[4080];
  };

  Channel channel() const { return {payloads_, rank_, size_, options_.piece_bytes}; }

  // An alarm is not heard by a rank that has yet to finish the call before.
  int alarm_tag() const { return static_cast<int>(era_ % 32768); }

  bool is_alarmed() const {
    int flag = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, alarm_tag(), alarms_, &flag, MPI_STATUS_IGNORE);
    return flag != 0;
  }

  std::unique_ptr<Exchange> start(std::unique_ptr<Payload> payload) {
    if (failure_) throw Error(*failure_);
    if (size_ > 1) bytes_sent_ += payload->bytes_sent();
    auto pending = std::make_unique<Pending>(*this, queue_.push(std::move(payload)));
    queue_.advance();
    return pending;
  }

  // MPI's own waits hold the core, which starves ranks that share it and threads that have work.
  template <class Condition>
  void spin_until(Condition is_done) {
    const auto began = Clock::now();
    for (queue_.advance(); !is_done(); queue_.advance()) {
      const auto waited = Clock::now() - began;
      const bool is_crowded = host_.cores < 1;
      if (waited > (is_crowded ? 200us : 20ms) && (!queue_.is_moving() || waited > 1s)) {
        std::this_thread::sleep_for(std::min<Clock::duration>(waited / 32, 2ms));
      } else if (is_crowded || waited > 1ms) {
        std::this_thread::yield();
      }
    }
  }

  void wait(const Call& call) {
    auto next_poll = Clock::now() + 100ms;
    spin_until([&] {
      if (call.is_settled() || is_alarmed()) return true;
      if (options_.poll && Clock::now() > next_poll) {
        options_.poll();
        next_poll = Clock::now() + 100ms;
      }
      return false;
    });
    if (!failure_ && call.stage != Call::Stage::kOver) recover(nullptr, &call);
    if (failure_) throw Error(*failure_);
  }

  void abandon(Call& call) {
    if (call.stage == Call::Stage::kCalling) call.payload->leave_caller();
    if (call.stage == Call::Stage::kMoving) spin_until([&] { return call.is_settled(); });
  }

  // Brings all ranks to one point with nothing in flight, and sets `failure_`. Returns the rank
  // whose error that is, or -1 if they only made different calls, of which one was `refused`.
  int recover(const Error* mine, const Call* refused = nullptr) {
    std::vector<MPI_Request> alarms;
    for (int other = 0; mine != nullptr && other < size_; ++other) {
      if (other == rank_) continue;
      MPI_Isend(nullptr, 0, MPI_BYTE, other, alarm_tag(), alarms_, &alarms.emplace_back());
    }
    const std::vector<Report> reports = hear_reports(mine);
    const Index calls = std::ranges::max(reports | std::views::transform(&Report::calls));
    while (queue_.pushed() < calls) queue_.push(nullptr);
    for (int other = 0; other < size_; ++other) {
      if (other == rank_ || !reports[other].has_failed) continue;
      MPI_Irecv(nullptr, 0, MPI_BYTE, other, alarm_tag(), alarms_, &alarms.emplace_back());
    }
    spin_until([&] { return queue_.empty() && std::ranges::all_of(alarms, is_over); });
    ++era_;

    const auto first = std::ranges::find_if(reports, &Report::has_failed);
    if (first == reports.end()) {
      failure_ = disagreement(refused != nullptr ? refused->leaver() : -1);
      return -1;
    }
    failure_.emplace(first->fault, first->message);
    return static_cast<int>(first - reports.begin());
  }

  std::vector<Report> hear_reports(const Error* mine) {
    std::vector<Report> reports(size_);
    Report& report = reports[rank_];
    report.calls = queue_.pushed();
    report.has_failed = mine != nullptr;
    if (mine != nullptr) {
      report.fault = mine->fault();
      std::string_view(mine->what()).copy(report.message, sizeof report.message - 1);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, reports.data(), sizeof(Report), MPI_BYTE, alarms_,
                   &request);
    const auto deadline = Clock::now() + std::chrono::duration<double>(options_.patience_seconds);
    spin_until([&] {
      if (mine != nullptr && Clock::now() > deadline) abort_job(*mine);
      return is_over(request);
    });
    return reports;
  }

  void abort_job(const Error& mine) const {
    options_.say(std::string(mine.what()) + "\nAnother rank did not answer within " +
                 text_of(options_.patience_seconds) + " seconds, so the job is aborted.");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  static Error disagreement(int leaver) {
    const std::string cause =
        leaver >= 0 ? "Rank " + text_of(leaver) + " has ended." : "The ranks are out of step.";
    return {Fault::kInput, cause + " All ranks must make the same calls with the same settings."};
  }

  Host host_;
  int rank_ = 0;
  int size_ = 1;
  MPI_Comm payloads_ = copy_of_world();
  MPI_Comm alarms_ = copy_of_world();
  Queue queue_{copy_of_world()};
  WorldOptions options_;
  Index era_ = 0;  // calls that have ended, well or not
  Index bytes_sent_ = 0;
  std::optional<Error> failure_;  // which all ranks know of, until the call ends
};

}  // namespace

std::unique_ptr<Ranks> join(Host host) { return std::make_unique<MpiWorld>(host); }

}  // namespace ell::mpi
