// The rules of the C ABI, on the device that POLYDEV_DEVICE selects.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "expect.hpp"

static void bad_handles_are_errors(const Context& context) {
  polydev_memory* memory = context.memory(8).release();
  FAILS(INVALID_HANDLE, polydev_context_trim(nullptr));
  FAILS(INVALID_HANDLE, polydev_stream_release(reinterpret_cast<polydev_stream*>(memory)));
  FAILS(INVALID_ARGUMENT, polydev_memory_host(memory, 0, 8, POLYDEV_READ, nullptr));
  void* address;
  FAILS(INVALID_ARGUMENT, polydev_memory_host(memory, 0, 8, 99, &address));
  FAILS(INVALID_ARGUMENT, polydev_memory_host(memory, 4, 5, POLYDEV_READ, &address));
  FAILS(INVALID_ARGUMENT, polydev_memory_host(memory, 4, SIZE_MAX, POLYDEV_READ, &address));
  FAILS(INVALID_ARGUMENT, polydev_memory_fill(memory, 0, 8, "abc", 3, nullptr));
  OK(polydev_memory_release(memory));
  Memory successor = context.memory(8);
  FAILS(INVALID_HANDLE, polydev_memory_release(memory));
  EXPECT(std::strstr(polydev_last_error(), "not a live polydev_memory"));
  THROWS(CONFIG, Config::defaults().set("devcie", "host"));
  THROWS(UNAVAILABLE, Context::open("host:7"));
}

static void a_struct_is_filled_only_to_its_size(const Context& context) {
  polydev_stats stats{};
  FAILS(INVALID_ARGUMENT, polydev_context_get_stats(context.get(), &stats));
  stats.struct_size = offsetof(polydev_stats, bytes_downloaded);
  stats.bytes_uploaded = stats.bytes_downloaded = UINT64_MAX;
  OK(polydev_context_get_stats(context.get(), &stats));
  EXPECT(stats.bytes_uploaded != UINT64_MAX && stats.bytes_downloaded == UINT64_MAX);
}

static void a_survey_lists_the_open_device(const Context& context) {
  polydev_survey* survey;
  polydev_device_info info{};
  info.struct_size = sizeof info;
  size_t count;
  OK(polydev_survey_new(nullptr, &survey));
  OK(polydev_survey_count(survey, &count, nullptr));
  FAILS(INVALID_ARGUMENT, polydev_survey_get_device(survey, count, &info));
  OK(polydev_survey_get_device(survey, 0, &info));
  OK(polydev_survey_release(survey));
  EXPECT(std::string(info.id) == context.info().id);
  for (size_t i = 0; polydev_capability_name(i); ++i)
    EXPECT(context.has(polydev_capability_name(i)) == bool(info.capabilities >> i & 1));
}

static void patterns_ignore_case_and_cover_the_whole_name() {
  EXPECT(detail::get<bool>(polydev_pattern_matches, "Conv*", "convolution"));
  EXPECT(!detail::get<bool>(polydev_pattern_matches, "conv", "convolution"));
  bool matches = false;
  FAILS(INVALID_ARGUMENT, polydev_pattern_matches(nullptr, "convolution", &matches));
}

static void a_full_device_is_out_of_memory() {
  Context small = Context::open(Config::load().set("memory_limit", "4 MiB"));
  Memory first = small.memory(3 << 20), second = small.memory(3 << 20);
  first.device(POLYDEV_READ);
  THROWS(OUT_OF_MEMORY, second.device(POLYDEV_READ));
  first = Memory();
  EXPECT(second.device(POLYDEV_READ));
}

static void pinning_degrades_with_one_warning() {
  Context context = Context::open(Config::load().set("disable", "pinned-memory"));
  int warnings = 0;
  auto count = [](void* user, uint32_t, const char*) { ++*static_cast<int*>(user); };
  OK(polydev_set_log_callback(count, &warnings, POLYDEV_LOG_WARN));
  for (int i = 0; i < 3; ++i) EXPECT(!context.pinned_memory(64).info().is_pinned);
  OK(polydev_set_log_callback(nullptr, nullptr, 0));
  EXPECT(warnings == 1 && context.degradations().at(0).count == 3);
}

static void every_address_says_what_it_is(const Context& context) {
  void *host, *device;
  OK(polydev_alloc_host(context.get(), 64, &host));
  OK(polydev_alloc_device(context.get(), 64, &device));
  EXPECT(pointer_info(host).kind ==
         (context.has("pinned-memory") ? POLYDEV_POINTER_PINNED : POLYDEV_POINTER_PAGEABLE));
  char* inside = static_cast<char*>(device) + 5;
  polydev_pointer_info info = pointer_info(inside);
  EXPECT(info.kind == POLYDEV_POINTER_DEVICE && info.context == context.get());
  EXPECT(info.offset == 5 && info.bytes == 59);
  EXPECT(pointer_info(&info).kind == POLYDEV_POINTER_UNKNOWN);

  copy(inside, "abcdef", 6);
  copy(inside + 2, inside, 6);
  copy(host, inside - 1, 10);
  EXPECT(std::memcmp(host, "\0ababcdef", 10) == 0);
  FAILS(INVALID_ARGUMENT, polydev_copy(host, inside, 60, nullptr));
  FAILS(INVALID_HANDLE, polydev_free(inside));
  for (void* pointer : {host, device}) {
    OK(polydev_free(pointer));
    FAILS(INVALID_HANDLE, polydev_free(pointer));
    EXPECT(pointer_info(pointer).kind == POLYDEV_POINTER_UNKNOWN);
  }
  if (!is_on(context, "cuda")) FAILS(INVALID_HANDLE, polydev_copy(&info, device, 4, nullptr));
}

static void a_token_moves_nothing_and_its_memory_may_spill() {
  Context context = Context::open(Config::load().set("memory_limit", "4 MiB").set("spill", "true"));
  EXPECT((context.info().addressing == POLYDEV_ADDRESSING_CUDA) == is_on(context, "cuda"));
  Memory first = context.memory(3 << 20), second = context.memory(3 << 20);
  first.host<uint32_t>(POLYDEV_READ_WRITE)[1] = 21;
  uint32_t* token = first.token<uint32_t>();
  EXPECT(pointer_info(token + 1).memory == first.get() && context.stats().live_bytes == 0);
  context.launch(add_kernel(), 4, {arg(POLYDEV_READ_WRITE, token, 4), arg(POLYDEV_READ, token, 4)});
  first.prefetch();
  second.device(POLYDEV_READ);
  uint32_t word;
  copy(&word, token + 1, 4);
  EXPECT(word == 42 && context.stats().spilled_bytes == 3 << 20 && first.token() == token);
  first = Memory();
  FAILS(INVALID_HANDLE, polydev_copy(&word, token, 4, nullptr));
}

static void a_device_pointer_can_be_filled(const Context& context) {
  void* device;
  OK(polydev_alloc_device(context.get(), 16, &device));
  char* bytes = static_cast<char*>(device);
  fill(bytes, 16, 'x');
  OK(polydev_fill(bytes + 3, 6, "abc", 3, context.stream().get()));
  char found[16];
  copy(found, bytes, 16);
  EXPECT(std::memcmp(found, "xxxabcabcxxxxxxx", 16) == 0);
  FAILS(INVALID_ARGUMENT, polydev_fill(bytes + 1, 16, "a", 1, nullptr));
  FAILS(INVALID_ARGUMENT, polydev_fill(found, 16, "a", 1, nullptr));
  OK(polydev_free(device));
}

static void weights_are_held_once() {
  Context context = Context::open(Config::load().set("disable", "unified-memory"));
  const std::vector<uint32_t> values(1 << 18, 7);
  const size_t bytes = values.size() * 4;
  std::FILE* file = std::fopen("weights.bin", "wb");
  EXPECT(std::fwrite(values.data(), 1, bytes, file) == bytes && std::fclose(file) == 0);
  THROWS(INVALID_ARGUMENT, context.from_file("weights.bin", 4, bytes));
  THROWS(INVALID_ARGUMENT, context.from_file("absent.bin", 0, 4));

  Memory all[] = {context.from_file("weights.bin", 0, bytes), context.memory(bytes),
                  context.memory(bytes), context.memory(bytes)};
  all[1].upload(0, bytes, values.data());
  copy(all[2].token(), values.data(), bytes);
  void* host = all[3].host(POLYDEV_OVERWRITE);
  std::memcpy(host, values.data(), bytes);
  EXPECT(context.stats().host_bytes == bytes);
  all[3].drop_host_copy();
  EXPECT(context.stats().host_bytes == 0 && context.stats().live_bytes == 4 * bytes);
  EXPECT(pointer_info(host).kind == POLYDEV_POINTER_UNKNOWN);
  for (const Memory& memory : all) {
    host = memory.host(POLYDEV_READ);
    EXPECT(!std::memcmp(host, values.data(), bytes) && pointer_info(host).memory == memory.get());
  }
}

static void a_whole_write_is_counted_in_its_kernels_totals() {
  Context context = Context::open(Config::load().set("profile", "true"));
  Kernel nines("nines", R"(
      @group(0) @binding(0) var<storage, read_write> all: array<u32>;
      @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
        all[id.x] = 9u;
      })",
               [](const HostCall& call) { std::fill_n(call.write<uint32_t>(0), 4, 9u); });
  Memory memory = context.memory(16);
  for (int i = 0; i < 2; ++i) context.launch(nines, 4, {arg(POLYDEV_WRITE_WHOLE, memory)});
  EXPECT(memory.host<uint32_t>(POLYDEV_READ)[3] == 9);
  std::vector<polydev_kernel_totals> totals = context.kernel_totals();
  EXPECT(totals.size() == 1 && totals[0].kernel == std::string("nines") && totals[0].calls == 2);
}

static void host_access_to_device_data_gives_a_synced_copy(const Context& context) {
  Memory memory = on_device(context, 7);
  EXPECT(memory.info().head == POLYDEV_HEAD_DEVICE);
  polydev_pointer_info info = pointer_info(memory.device<uint32_t>(POLYDEV_READ) + 1);
  void* host;
  OK(polydev_memory_host(info.memory, info.offset, 4, POLYDEV_READ, &host));
  EXPECT(*static_cast<uint32_t*>(host) == 7 && pointer_info(host).memory == memory.get());
}

static void an_open_export_never_lets_stale_data_out(const Context& context) {
  Memory memory = on_device(context, 1);
  if (is_on(context, "wgpu") || is_on(context, "example")) {
    memory.host<uint32_t>(POLYDEV_READ_WRITE)[1] = 5;
    THROWS(UNSUPPORTED, memory.export_native(POLYDEV_OVERWRITE));
    THROWS(UNSUPPORTED, memory.export_native(POLYDEV_READ_WRITE));
    EXPECT(memory.host<uint32_t>(POLYDEV_READ)[1] == 5);
    return;
  }
  Export open = memory.export_native(POLYDEV_READ_WRITE);
  uint32_t word;
  THROWS(BUSY, memory.host(POLYDEV_READ));
  THROWS(BUSY, memory.read(0, 4, &word));
  THROWS(BUSY, memory.prefetch_host());
  if (is_on(context, "host")) *static_cast<uint32_t*>(open.native().address) = 2;
  open = memory.export_native(POLYDEV_READ);
  EXPECT(*memory.host<uint32_t>(POLYDEV_READ) == (is_on(context, "host") ? 2u : 1u));
  THROWS(BUSY, memory.host(POLYDEV_OVERWRITE));
}

static void arguments_may_alias_and_be_timed(const Context& context) {
  Memory x = on_device(context, 21);
  Stream stream = context.stream();
  Event start = stream.record(true);
  context.launch(add_kernel(), 4, {arg(POLYDEV_READ_WRITE, x), arg(POLYDEV_READ, x)}, stream);
  double seconds = stream.record(true).seconds_since(start);
  EXPECT(seconds >= 0 && seconds < 100 && start.is_done());
  EXPECT(x.host<uint32_t>(POLYDEV_READ)[3] == 42);
}

static void a_failed_kernel_says_why(const Context& context) {
  THROWS(COMPILE, context.launch(Kernel("broken", "fn ("), 1, {}));
  Kernel thrower("thrower");
  thrower.set_host([](const HostCall&) { throw Error(POLYDEV_ERROR_DRIVER, "mine"); });
  THROWS(DRIVER, context.launch(thrower, 1, {}));
  uint32_t words[4];
  THROWS(INVALID_ARGUMENT, context.launch(thrower, 1, {arg(POLYDEV_READ, words, 4)}));
}

static void wgsl_is_prepared_and_runs_on_any_device(const Context& context) {
  const char* source = R"(enable subgroups;
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { x[i] = subgroupAdd(x[i]); })";
  Kernel checked("checked", source), unchecked("unchecked"), broken("broken", "fn (");
  unchecked.set_wgsl_unchecked(source);
  polydev_kernel* all[] = {checked.get(), broken.get(), unchecked.get()};
  FAILS(COMPILE, polydev_prepare_all(context.get(), all, 3));
  polydev_stats before = context.stats();

  Memory memory = on_device(context, 1);
  for (const Kernel* kernel : {&checked, &unchecked}) {
    polydev_prepared prepared = context.prepare(*kernel);
    EXPECT(prepared.version == std::string("wgsl") && *prepared.reason != 0);
    EXPECT(prepared.on_device == (context.info().max_subgroup_size > 0));
    context.launch(*kernel, 4, {arg(POLYDEV_READ_WRITE, memory), shared_memory(64)});
  }
  EXPECT(*memory.host<uint32_t>(POLYDEV_READ) == 16);
  polydev_stats after = context.stats();
  EXPECT(after.compilations == before.compilations && after.cache_hits == before.cache_hits);

  Context without = Context::open("host");
  checked.set_device_only();
  THROWS(UNSUPPORTED, without.prepare(checked));
}

static void leases_that_share_bytes_take_turns(const Context& context) {
  Plan plan = context.plan({{0, 1, 1024}, {1, 2, 1024}});
  EXPECT(plan.bytes() == 1024);
  Memory first = plan.lease(0, 1024);
  first.fill(9u);
  THROWS(INVALID_ARGUMENT, plan.lease(1, 1024));
  first = Memory();
  EXPECT(*plan.lease(1, 1024).host<uint32_t>(POLYDEV_READ) == 0);
}

static void of_racing_releases_one_succeeds() {
  Context context = Context::open();
  std::vector<polydev_memory*> memories;
  for (int i = 0; i < 50; ++i) memories.push_back(on_device(context, 3).release());
  Memory survivor = on_device(context, 4);
  context = Context();
  std::atomic<size_t> released(0);
  auto release = [&] {
    for (polydev_memory* memory : memories) released += polydev_memory_release(memory) == POLYDEV_OK;
  };
  std::thread other(release);
  release();
  other.join();
  EXPECT(released == memories.size() && *survivor.host<uint32_t>(POLYDEV_READ) == 4);
}

static void a_forked_child_is_refused_while_other_threads_make_handles(const Context& context) {
  Memory memory = on_device(context, 5);
  std::atomic<bool> done(false);
  std::thread busy([&] {
    while (!done) Config::defaults();
  });
  for (int i = 0; i < 10; ++i) {
    if (fork() == 0) {
      THROWS(FORKED, memory.host(POLYDEV_READ));
      _exit(polydev_memory_release(memory.get()));
    }
    int status;
    EXPECT(wait(&status) > 0 && status == 0);
  }
  done = true;
  busy.join();
}

int main() {
  EXPECT(polydev_abi_version() == POLYDEV_ABI_VERSION);
  Context context = Context::open();
  bad_handles_are_errors(context);
  a_struct_is_filled_only_to_its_size(context);
  a_survey_lists_the_open_device(context);
  patterns_ignore_case_and_cover_the_whole_name();
  a_full_device_is_out_of_memory();
  pinning_degrades_with_one_warning();
  every_address_says_what_it_is(context);
  a_token_moves_nothing_and_its_memory_may_spill();
  a_device_pointer_can_be_filled(context);
  weights_are_held_once();
  a_whole_write_is_counted_in_its_kernels_totals();
  host_access_to_device_data_gives_a_synced_copy(context);
  an_open_export_never_lets_stale_data_out(context);
  arguments_may_alias_and_be_timed(context);
  a_failed_kernel_says_why(context);
  wgsl_is_prepared_and_runs_on_any_device(context);
  leases_that_share_bytes_take_turns(context);
  of_racing_releases_one_succeeds();
  if (!std::getenv("NO_FORK")) a_forked_child_is_refused_while_other_threads_make_handles(context);
}
