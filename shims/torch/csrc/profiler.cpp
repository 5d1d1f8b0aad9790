#include "profiler.h"

#include <torch/csrc/profiler/stubs/base.h>

// Older releases of torch take no profiler from outside, and show device time only through the
// stubs.
#if __has_include( \
    <torch/csrc/profiler/standalone/privateuse1_profiler.h>) && __has_include(<libkineto.h>)
#define USE_KINETO
#include <libkineto.h>
#include <output_base.h>
#include <time_since_epoch.h>
#include <torch/csrc/profiler/standalone/privateuse1_profiler.h>
#endif

namespace torch_polydev {
namespace {

using Event = std::shared_ptr<polydev_event>;

/// Null if it fails, since the work itself will then say why.
Event record_event(Device& device) {
  polydev_event* event = nullptr;
  if (polydev_event_record(device.current_stream(), true, &event) != POLYDEV_OK) return nullptr;
  return {event, polydev_event_release};
}

/// It waits for both. 0 if either is missing or has failed.
double seconds_between(const polydev_event* start, const polydev_event* end) {
  double seconds = 0;
  polydev_event_wait(start);
  polydev_event_wait(end);
  polydev_event_elapsed(start, end, &seconds);
  return seconds;
}

struct Span {
  const char* name;
  DeviceIndex device;
  c10::StreamId stream;
  /// The profiler's number for the op that queued it.
  uint64_t op;
  Event start, end;
};

struct Trace {
  std::mutex mutex;
  std::vector<Span> spans;
};

std::atomic<bool> tracing = false;
thread_local std::vector<uint64_t> ops_under_way;

/// For `torch.autograd.profiler`, which records an event before and after each op.
struct Stubs final : torch::profiler::impl::ProfilerStubs {
  using Stub = torch::profiler::impl::ProfilerVoidEventStub;

  void record(DeviceIndex* device, Stub* event, int64_t* cpu_ns) const override {
    if (device != nullptr) *device = current_device();
    if (cpu_ns != nullptr) *cpu_ns = c10::getTime();
    *event = record_event(device_at(-1));
  }
  float elapsed(const Stub* start, const Stub* end) const override {
    return 1e6 * seconds_between(static_cast<polydev_event*>(start->get()),
                                 static_cast<polydev_event*>(end->get()));
  }
  void mark(const char*) const override {}
  void rangePush(const char*) const override {}
  void rangePop() const override {}
  bool enabled() const override { return true; }
  void onEachDevice(std::function<void(int)> use) const override {
    for (Device* device : open_devices()) {
      c10::DeviceGuard guard({kPolydev, device->index});
      use(device->index);
    }
  }
  void synchronize() const override { check(polydev_context_synchronize(device_at(-1).context)); }
};

const bool has_stubs = (registerPrivateUse1Methods(&forever<Stubs>()), true);

#ifdef USE_KINETO

using libkineto::ActivityType;

/// For `torch.profiler`, which is given each launch as a kernel on the device's timeline.
class Session final : public libkineto::IActivityProfilerSession {
 public:
  void start() override { tracing = true; }
  void toggleCollectionDynamic(bool on) override { tracing = on; }
  void pushCorrelationId(uint64_t op) override { ops_under_way.push_back(op); }
  void popCorrelationId() override {
    if (!ops_under_way.empty()) ops_under_way.pop_back();
  }

  void stop() override {
    tracing = false;
    std::lock_guard lock(forever<Trace>().mutex);
    spans_ = std::exchange(forever<Trace>().spans, {});
  }

  void processTrace(libkineto::ActivityLogger&) override {}
  void processTrace(libkineto::ActivityLogger& logger,
                    libkineto::getLinkedActivityCallback op_numbered, int64_t, int64_t) override {
    std::map<DeviceIndex, std::pair<Event, int64_t>> clocks;
    for (const Span& span : spans_) {
      // One event whose time on the host's clock is known places all the others.
      auto& [mark, marked_at] = clocks[span.device];
      if (mark == nullptr) {
        polydev_context_synchronize(device_at(span.device).context);
        mark = record_event(device_at(span.device));
        polydev_event_wait(mark.get());
        marked_at = libkineto::timeSinceEpoch(std::chrono::system_clock::now());
      }
      buffer_->emplace_activity(buffer_->span, ActivityType::CONCURRENT_KERNEL,
                                std::string("polydev::") + span.name);
      libkineto::GenericTraceActivity& kernel = *buffer_->activities.back();
      kernel.startTime =
          marked_at - std::llround(1e9 * seconds_between(span.start.get(), mark.get()));
      kernel.endTime =
          kernel.startTime + std::llround(1e9 * seconds_between(span.start.get(), span.end.get()));
      kernel.id = static_cast<int32_t>(buffer_->activities.size());
      kernel.device = static_cast<uint8_t>(span.device);
      kernel.resource = span.stream;
      kernel.linked = op_numbered(static_cast<int32_t>(span.op));
      kernel.log(logger);
    }
  }

  std::vector<std::string> errors() override { return {}; }
  std::unique_ptr<libkineto::DeviceInfo> getDeviceInfo() override { return nullptr; }
  std::vector<libkineto::ResourceInfo> getResourceInfos() override { return {}; }
  std::unique_ptr<libkineto::CpuTraceBuffer> getTraceBuffer() override {
    return std::move(buffer_);
  }

 private:
  std::vector<Span> spans_;
  std::unique_ptr<libkineto::CpuTraceBuffer> buffer_ =
      std::make_unique<libkineto::CpuTraceBuffer>();
};

class Profiler final : public libkineto::IActivityProfiler {
 public:
  using Kinds = std::set<ActivityType>;
  using Made = std::unique_ptr<libkineto::IActivityProfilerSession>;

  const std::string& name() const override { return name_; }
  const Kinds& availableActivities() const override { return kinds_; }
  Made configure(const Kinds& wanted, const libkineto::Config&) override {
    return wanted.contains(ActivityType::CONCURRENT_KERNEL) ? std::make_unique<Session>() : nullptr;
  }
  Made configure(int64_t, int64_t, const Kinds& wanted, const libkineto::Config& config) override {
    return configure(wanted, config);
  }

 private:
  std::string name_ = "polydev";
  Kinds kinds_ = {ActivityType::CONCURRENT_KERNEL};
};

REGISTER_PRIVATEUSE1_PROFILER(Profiler);

#endif

}  // namespace

ProfiledWork::ProfiledWork(Device& device, const char* name)
    : device_(device), name_(name), start_(tracing ? record_event(device) : nullptr) {}

ProfiledWork::~ProfiledWork() {
  if (start_ == nullptr) return;
  Span span{name_,
            device_.index,
            current_stream_id(device_.index),
            ops_under_way.empty() ? 0 : ops_under_way.back(),
            start_,
            record_event(device_)};
  std::lock_guard lock(forever<Trace>().mutex);
  forever<Trace>().spans.push_back(std::move(span));
}

}  // namespace torch_polydev
