// polydev for C++11: owners for the handles of polydev.h, whose rules hold here too. Errors are
// thrown as polydev::Error. For a call that has no method, pass get() to the C function.

#ifndef POLYDEV_HPP
#define POLYDEV_HPP

#include <polydev.h>

#include <array>
#include <cstring>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace polydev {

class Error : public std::runtime_error {
 public:
  Error(polydev_status status, const char* message) : runtime_error(message), status_(status) {}
  polydev_status status() const { return status_; }

 private:
  polydev_status status_;
};

inline void check(polydev_status status) {
  if (status != POLYDEV_OK) throw Error(status, polydev_last_error());
}

namespace detail {

// Calls a function whose last parameter is its result.
template <class Result, class Function, class... Args>
Result get(Function function, Args... args) {
  Result result{};
  check(function(args..., &result));
  return result;
}

template <class Result, class Function, class... Args>
Result get_sized(Function function, Args... args) {
  Result result{};
  result.struct_size = sizeof result;
  check(function(args..., &result));
  return result;
}

// The one owner of a handle. It moves, and is empty by default.
template <class T, polydev_status (*Release)(T*)>
class Owner {
 public:
  Owner() = default;
  explicit Owner(T* handle) : handle_(handle) {}
  T* get() const { return handle_.get(); }
  T* release() { return handle_.release(); }
  explicit operator bool() const { return handle_ != nullptr; }

 private:
  struct Deleter {
    void operator()(T* handle) const { Release(handle); }
  };
  std::unique_ptr<T, Deleter> handle_;
};

// What a host kernel threw, on its way past the C ABI to the caller of launch.
inline std::exception_ptr& thrown() {
  static thread_local std::exception_ptr exception;
  return exception;
}

}  // namespace detail

class Config : public detail::Owner<polydev_config, polydev_config_release> {
 public:
  using Owner::Owner;
  static Config defaults() { return Config(detail::get<polydev_config*>(polydev_config_new)); }
  static Config load() { return Config(detail::get<polydev_config*>(polydev_config_load)); }

  Config& set(const std::string& key, const std::string& value) {
    check(polydev_config_set(get(), key.c_str(), value.c_str()));
    return *this;
  }
};

class Event : public detail::Owner<polydev_event, polydev_event_release> {
 public:
  using Owner::Owner;
  void wait() const { check(polydev_event_wait(get())); }
  bool is_done() const { return detail::get<bool>(polydev_event_is_done, get()); }
  double seconds_since(const Event& start) const {
    return detail::get<double>(polydev_event_elapsed, start.get(), get());
  }
};

// As an argument, an empty one stands for the default stream.
class Stream : public detail::Owner<polydev_stream, polydev_stream_release> {
 public:
  using Owner::Owner;
  void synchronize() const { check(polydev_stream_synchronize(get())); }
  bool is_idle() const { return detail::get<bool>(polydev_stream_is_idle, get()); }
  void wait_for(const Event& event) const { check(polydev_stream_wait_for(get(), event.get())); }
  void* native() const { return detail::get<void*>(polydev_stream_get_native, get()); }
  Event record(bool timed = false) const {
    return Event(detail::get<polydev_event*>(polydev_event_record, get(), timed));
  }
};

class Export : public detail::Owner<polydev_export, polydev_export_release> {
 public:
  Export() = default;
  Export(polydev_export* handle, const polydev_native_memory& native)
      : Owner(handle), native_(native) {}
  const polydev_native_memory& native() const { return native_; }

 private:
  polydev_native_memory native_{};
};

class Memory : public detail::Owner<polydev_memory, polydev_memory_release> {
 public:
  using Owner::Owner;
  polydev_memory_info info() const {
    return detail::get_sized<polydev_memory_info>(polydev_memory_get_info, get());
  }
  size_t bytes() const { return info().bytes; }

  template <class T = void>
  T* host(polydev_access access) const {
    return static_cast<T*>(detail::get<void*>(polydev_memory_host, get(), 0, bytes(), access));
  }
  template <class T = void>
  T* device(polydev_access access) const {
    return static_cast<T*>(detail::get<void*>(polydev_memory_device, get(), 0, bytes(), access));
  }
  Export export_native(polydev_access access, const Stream& stream = Stream()) const {
    polydev_native_memory native{};
    native.struct_size = sizeof native;
    polydev_export* handle = nullptr;
    check(polydev_memory_export(get(), 0, bytes(), access, stream.get(), &native, &handle));
    return Export(handle, native);
  }

  void read(size_t offset, size_t bytes, void* to) const {
    check(polydev_memory_read(get(), offset, bytes, to, nullptr));
  }
  void write(size_t offset, size_t bytes, const void* from) {
    check(polydev_memory_write(get(), offset, bytes, from));
  }
  template <class T>
  void fill(const T& value, const Stream& stream = Stream()) {
    check(polydev_memory_fill(get(), 0, bytes(), &value, sizeof value, stream.get()));
  }
  void prefetch(const Stream& stream = Stream()) const {
    check(polydev_memory_prefetch(get(), 0, bytes(), stream.get()));
  }
  void prefetch_host(const Stream& stream = Stream()) const {
    check(polydev_memory_prefetch_host(get(), 0, bytes(), stream.get()));
  }
};

class Plan : public detail::Owner<polydev_plan, polydev_plan_release> {
 public:
  using Owner::Owner;
  size_t bytes() const {
    return detail::get_sized<polydev_plan_info>(polydev_plan_get_info, get()).bytes;
  }
  Memory lease(size_t index, size_t bytes) const {
    return Memory(detail::get<polydev_memory*>(polydev_plan_lease, get(), index, bytes));
  }
};

// The arguments of a host kernel.
class HostCall {
 public:
  HostCall(const polydev_host_arg* args, size_t count, const size_t* grid)
      : args_(args), count_(count), grid_(grid) {}
  size_t grid(size_t axis = 0) const { return axis < 3 ? grid_[axis] : 1; }
  size_t bytes(size_t index) const { return at(index).bytes; }

  template <class T>
  const T* read(size_t index) const {
    return static_cast<const T*>(at(index).data);
  }
  template <class T>
  T* write(size_t index) const {
    if (!at(index).writable) throw wrong(index, "is not writable");
    return static_cast<T*>(at(index).data);
  }
  template <class T>
  T scalar(size_t index) const {
    if (bytes(index) != sizeof(T)) throw wrong(index, "has another size than the type asked for");
    T value;
    std::memcpy(&value, at(index).data, sizeof value);
    return value;
  }

 private:
  static Error wrong(size_t index, const char* why) {
    std::string message = "argument " + std::to_string(index) + " " + why;
    return Error(POLYDEV_ERROR_INVALID_ARGUMENT, message.c_str());
  }
  const polydev_host_arg& at(size_t index) const {
    if (index >= count_) throw wrong(index, "was not given");
    return args_[index];
  }

  const polydev_host_arg* args_;
  size_t count_;
  const size_t* grid_;
};

class Kernel : public detail::Owner<polydev_kernel, polydev_kernel_release> {
 public:
  using HostFunction = std::function<void(const HostCall&)>;
  using Owner::Owner;
  Kernel() = default;
  explicit Kernel(const std::string& name)
      : Owner(detail::get<polydev_kernel*>(polydev_kernel_new, name.c_str())) {}
  Kernel(const std::string& name, const std::string& wgsl, HostFunction host = nullptr)
      : Kernel(name) {
    set_source("wgsl", wgsl);
    if (host) set_host(std::move(host));
  }

  void set_source(const std::string& language, const std::string& source) {
    check(polydev_kernel_set_source(get(), language.c_str(), source.c_str()));
  }
  void set_constant(const std::string& name, double value) {
    check(polydev_kernel_set_constant(get(), name.c_str(), value));
  }
  // What `host` throws comes out of Context::launch.
  void set_host(HostFunction host) {
    auto forget = [](void* user) { delete static_cast<HostFunction*>(user); };
    check(polydev_kernel_set_host(get(), run, new HostFunction(std::move(host)), forget));
  }

 private:
  static int32_t run(void* user, const polydev_host_arg* args, size_t count, const size_t* grid) {
    try {
      (*static_cast<HostFunction*>(user))(HostCall(args, count, grid));
      return 0;
    } catch (...) {
      detail::thrown() = std::current_exception();
      return 1;
    }
  }
};

// Arguments of a launch: a whole memory, `count` elements at a device pointer, or a value.
inline polydev_arg arg(polydev_access access, const Memory& memory) {
  return {access, memory.get(), nullptr, 0, memory.bytes()};
}
template <class T>
polydev_arg arg(polydev_access access, const T* device_pointer, size_t count) {
  return {access, nullptr, device_pointer, 0, count * sizeof(T)};
}
// It points to `value`, so write it inside the call to launch.
template <class T>
polydev_arg scalar(const T& value) {
  static_assert(std::is_trivially_copyable<T>::value && !std::is_pointer<T>::value,
                "a scalar is plain data; pass a device pointer with arg()");
  return {POLYDEV_SCALAR, nullptr, &value, 0, sizeof value};
}

struct Grid {
  Grid(size_t x, size_t y = 1, size_t z = 1) : axes{{x, y, z}} {}
  std::array<size_t, 3> axes;
};

class Context : public detail::Owner<polydev_context, polydev_context_release> {
 public:
  using Owner::Owner;
  // With no spec, the config file and the environment choose.
  static Context open(const std::string& spec = "") {
    return Context(detail::get<polydev_context*>(polydev_open, spec.c_str()));
  }
  static Context open(const Config& config) {
    return Context(detail::get<polydev_context*>(polydev_open_config, config.get()));
  }

  polydev_device_info info() const {
    return detail::get_sized<polydev_device_info>(polydev_context_get_info, get());
  }
  polydev_stats stats() const {
    return detail::get_sized<polydev_stats>(polydev_context_get_stats, get());
  }
  bool has(const std::string& capability) const {
    return detail::get<bool>(polydev_context_has, get(), capability.c_str());
  }
  std::vector<polydev_degradation> degradations() const {
    std::vector<polydev_degradation> all(
        detail::get<size_t>(polydev_context_count_degradations, get()));
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = detail::get_sized<polydev_degradation>(polydev_context_get_degradation, get(), i);
    return all;
  }
  void synchronize() const { check(polydev_context_synchronize(get())); }
  void trim() const { check(polydev_context_trim(get())); }

  Memory memory(size_t bytes) const {
    return Memory(detail::get<polydev_memory*>(polydev_memory_new, get(), bytes));
  }
  Memory pinned_memory(size_t bytes) const {
    return Memory(detail::get<polydev_memory*>(polydev_memory_new_pinned, get(), bytes));
  }
  Stream stream() const { return Stream(detail::get<polydev_stream*>(polydev_stream_new, get())); }
  Stream default_stream() const {
    return Stream(detail::get<polydev_stream*>(polydev_stream_default, get()));
  }
  Plan plan(const std::vector<polydev_plan_buffer>& buffers, double seconds = 1) const {
    return Plan(detail::get<polydev_plan*>(polydev_plan_new, get(), buffers.data(), buffers.size(),
                                           seconds));
  }

  void launch(const Kernel& kernel, Grid grid, std::initializer_list<polydev_arg> args,
              const Stream& stream = Stream()) const {
    polydev_status status = polydev_launch(get(), kernel.get(), args.begin(), args.size(),
                                           grid.axes[0], grid.axes[1], grid.axes[2], stream.get());
    if (status != POLYDEV_OK && detail::thrown()) {
      std::exception_ptr exception;
      std::swap(exception, detail::thrown());
      std::rethrow_exception(exception);
    }
    check(status);
  }
};

inline polydev_pointer_info pointer_info(const void* pointer) {
  return detail::get_sized<polydev_pointer_info>(polydev_pointer_get_info, pointer);
}

// Between any two of: host addresses, and device pointers from polydev.
inline void copy(void* to, const void* from, size_t bytes, const Stream& stream = Stream()) {
  check(polydev_copy(to, from, bytes, stream.get()));
}

}  // namespace polydev

#endif  // POLYDEV_HPP
