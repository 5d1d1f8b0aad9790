// A kernel in the language of full_plugin.c runs on its device.

#include "expect.hpp"

int main() {
  Context context = Context::open("full");
  Memory memory = on_device(context, 1);
  Kernel kernel("set");
  kernel.set_source("toy", "sit");
  THROWS(COMPILE, context.launch(kernel, 2, {arg(POLYDEV_READ_WRITE, memory), scalar(7u)}));
  kernel.set_source("toy", "set");
  const uint32_t* words = memory.device<uint32_t>(POLYDEV_READ);
  context.launch(kernel, 2, {arg(POLYDEV_READ_WRITE, words + 1, 3), scalar(7u)});
  const uint32_t expected[] = {1, 7, 7, 1};
  EXPECT(std::memcmp(memory.host(POLYDEV_READ), expected, sizeof expected) == 0);
  EXPECT(context.stats().launches == 1 && context.degradations().empty());

  kernel.set_binary("toy-binary", "x", 1);
  EXPECT(context.prepare(kernel).version == std::string("toy"));
  kernel.set_binary("toy-binary", "", 1);
  EXPECT(context.prepare(kernel).version == std::string("toy-binary"));
  auto launch = [&] {
    context.launch(kernel, 1, {arg(POLYDEV_READ_WRITE, memory), scalar(7u), shared_memory(16)});
  };
  if (std::getenv("FAULT")) {
    THROWS(UNSUPPORTED, launch());
    return 0;
  }
  launch();
  EXPECT(*memory.host<uint32_t>(POLYDEV_READ) == 23);
}
