// Preloaded into llama.cpp's programs, whose logging thread loses the last lines if they exit
// first.

struct common_log;
[[gnu::weak]] common_log* common_log_main();
[[gnu::weak]] void common_log_pause(common_log* log);

[[gnu::destructor]] static void flush() {
  if (common_log_main && common_log_pause) common_log_pause(common_log_main());
}
