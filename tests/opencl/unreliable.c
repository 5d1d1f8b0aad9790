/* An OpenCL library that passes calls to the system's loader, with two differences: one chosen
 * call fails, and every device poses as a card with memory of its own. Functions that are not
 * defined here resolve to the loader, which this library is linked to. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

enum { OUT_OF_RESOURCES = -5, DEVICE_TYPE = 0x1000, HOST_UNIFIED_MEMORY = 0x1035, TYPE_GPU = 4 };

typedef void *P;
typedef size_t Z;
typedef uint32_t U;
typedef uint64_t L;

static long countdown, references;
static const char *failed;

/* Makes the nth call from now fail, or none for 0. Returns the call that failed last, if any. */
const char *unreliable_fail(long nth) {
    const char *last = failed;
    countdown = nth;
    failed = NULL;
    return last;
}

/* The references that were handed out, less the attempts to release one. */
long unreliable_references(void) { return references; }

static int fails(const char *name) {
    if (countdown == 0 || --countdown != 0) return 0;
    failed = name;
    return 1;
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

#define CALL(name, gained, parameters, arguments) \
    int name parameters { \
        int status = fails(#name) ? OUT_OF_RESOURCES : REAL(name) arguments; \
        references += status == 0 && (gained); \
        return status; \
    }

#define CREATE(name, parameters, arguments) \
    P name parameters { \
        if (fails(#name)) return *status = OUT_OF_RESOURCES, NULL; \
        P object = REAL(name) arguments; \
        references += object != NULL; \
        return object; \
    }

#define RELEASE(name) \
    int name(P object) { \
        references--; \
        return fails(#name) ? OUT_OF_RESOURCES : REAL(name)(object); \
    }

#define EVENTS U count, P list, P event
#define PASS_EVENTS count, list, event

CREATE(clCreateContext, (P a, U b, P c, P d, P e, int *status), (a, b, c, d, e, status))
CREATE(clCreateCommandQueue, (P a, P b, L c, int *status), (a, b, c, status))
CREATE(clCreateBuffer, (P a, L b, Z c, P d, int *status), (a, b, c, d, status))
CREATE(clCreateSubBuffer, (P a, L b, U c, P d, int *status), (a, b, c, d, status))
CREATE(clCreateKernel, (P a, P b, int *status), (a, b, status))
CREATE(clCreateProgramWithSource, (P a, U b, P c, P d, int *status), (a, b, c, d, status))
/* The reference is to the event. */
CREATE(clEnqueueMapBuffer, (P a, P b, U c, L d, Z e, Z f, EVENTS, int *status),
       (a, b, c, d, e, f, PASS_EVENTS, status))

CALL(clFlush, 0, (P a), (a))
CALL(clWaitForEvents, 0, (U a, P b), (a, b))
CALL(clSetKernelArg, 0, (P a, U b, Z c, P d), (a, b, c, d))
CALL(clBuildProgram, 0, (P a, U b, P c, P d, P e, P f), (a, b, c, d, e, f))
CALL(clEnqueueBarrierWithWaitList, event, (P a, EVENTS), (a, PASS_EVENTS))
CALL(clEnqueueMarkerWithWaitList, event, (P a, EVENTS), (a, PASS_EVENTS))
CALL(clEnqueueUnmapMemObject, event, (P a, P b, P c, EVENTS), (a, b, c, PASS_EVENTS))
CALL(clEnqueueMigrateMemObjects, event, (P a, U b, P c, L d, EVENTS), (a, b, c, d, PASS_EVENTS))

#define COMMAND(name, C, D, E, F) \
    CALL(name, event, (P a, P b, C c, D d, E e, F f, EVENTS), (a, b, c, d, e, f, PASS_EVENTS))

COMMAND(clEnqueueReadBuffer, U, Z, Z, P)
COMMAND(clEnqueueWriteBuffer, U, Z, Z, P)
COMMAND(clEnqueueCopyBuffer, P, Z, Z, Z)
COMMAND(clEnqueueFillBuffer, P, Z, Z, Z)
COMMAND(clEnqueueNDRangeKernel, U, P, P, P)

RELEASE(clReleaseCommandQueue)
RELEASE(clReleaseContext)
RELEASE(clReleaseEvent)
RELEASE(clReleaseKernel)
RELEASE(clReleaseMemObject)
RELEASE(clReleaseProgram)

int clGetDeviceInfo(P device, U name, Z size, P value, P size_out) {
    int status = REAL(clGetDeviceInfo)(device, name, size, value, size_out);
    if (status == 0 && value && name == DEVICE_TYPE) *(L *)value = TYPE_GPU;
    if (status == 0 && value && name == HOST_UNIFIED_MEMORY) *(U *)value = 0;
    return status;
}
