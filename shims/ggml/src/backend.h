// What ggml calls a backend, which is a queue of copies and graphs, and its events.
#pragma once

#include "device.h"

namespace ggml_polydev {

ggml_backend_t new_backend(ggml_backend_dev_t device);

ggml_backend_event_t new_event(ggml_backend_dev_t device);
void free_event(ggml_backend_dev_t device, ggml_backend_event_t event);
void wait_for_event(ggml_backend_dev_t device, ggml_backend_event_t event);

}  // namespace ggml_polydev
