// Current devices, streams and events, as `torch.accelerator`, `torch.Stream` and autograd use
// them.

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "runtime.h"

namespace torch_polydev {
namespace {

polydev_stream* stream_of(const c10::Stream& stream) {
  return device_at(stream.device_index()).stream(stream.id());
}

polydev_event* event_of(void* event) { return static_cast<polydev_event*>(event); }

c10::Stream stream_on(c10::Device device, c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE,
                     {kPolydev, device.has_index() ? device.index() : current_device()}, id);
}

/// An event that has never been recorded is null, and counts as done.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kPolydev; }
  DeviceIndex deviceCount() const noexcept override { return device_count(); }
  c10::DeviceCapability getDeviceCapability(c10::Device) const override {
    c10::DeviceCapability ordinary;
    ordinary.capability_data.capability_bits = 0;
    for (at::ScalarType type :
         {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong, at::kHalf,
          at::kBFloat16, at::kFloat, at::kDouble, at::kComplexFloat, at::kComplexDouble}) {
      ordinary.capability_data.capability_bits |= 1ULL << static_cast<int>(type);
    }
    return ordinary;
  }

  c10::Device getDevice() const override { return {kPolydev, current_device()}; }
  void setDevice(c10::Device device) const override {
    if (!device.has_index()) return;
    // Autograd sets every device on a thread of its own, which must not open them all.
    if (device.index() != current_device() && device.index() >= device_count())
      device_at(device.index());
    current_device() = device.index();
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_device() = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    c10::Device previous = getDevice();
    setDevice(device);
    return previous;
  }
  void synchronizeDevice(DeviceIndex index) const override {
    check(polydev_context_synchronize(device_at(index).context));
    device_at(index).raise_queued_errors();
  }

  c10::Stream getStream(c10::Device device) const override {
    return stream_on(device, current_stream_id(device.index()));
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return stream_on(device, 0); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return stream_on(device, device_at(device.index()).next_stream());
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return stream_on(stream.device(),
                     std::exchange(current_stream_id(stream.device_index()), stream.id()));
  }
  bool queryStream(const c10::Stream& stream) const override {
    bool idle = false;
    check(polydev_stream_is_idle(stream_of(stream), &idle));
    return idle;
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    check(polydev_stream_synchronize(stream_of(stream)));
    device_at(stream.device_index()).raise_queued_errors();
  }
  /// It is not marked `override`, since torch 2.14 does not declare it.
  void waitStream(const c10::Stream& waiter, const c10::Stream& source) const {
    c10::Event event(kPolydev);
    event.record(source);
    event.block(waiter);
  }

  void record(void** event, const c10::Stream& stream, DeviceIndex,
              c10::EventFlag flag) const override {
    polydev_event* recorded = nullptr;
    // The lowest bit asks for timing. Its name differs between releases of torch.
    bool timed = static_cast<int>(flag) & 1;
    check(polydev_event_record(stream_of(stream), timed, &recorded));
    destroyEvent(std::exchange(*event, recorded), 0);
  }
  void destroyEvent(void* event, DeviceIndex) const noexcept override {
    if (event != nullptr) polydev_event_release(event_of(event));
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (event != nullptr) check(polydev_stream_wait_for(stream_of(stream), event_of(event)));
  }
  bool queryEvent(void* event) const override {
    bool done = true;
    if (event != nullptr) check(polydev_event_is_done(event_of(event), &done));
    return done;
  }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) check(polydev_event_wait(event_of(event)));
  }
  double elapsedTime(void* start, void* end, DeviceIndex) const override {
    double seconds = 0;
    check(polydev_event_elapsed(event_of(start), event_of(end), &seconds));
    return seconds * 1000;
  }
};

}  // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard)

}  // namespace torch_polydev
