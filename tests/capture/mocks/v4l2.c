// A V4L2 camera for LD_PRELOAD, so that the real v4l2src can be tested without one.
// /dev/video-mock is plugged in while the file that $SWITCH names exists. It gives grey YUYV
// frames through read(), ten a second. Its descriptor is a timer, which poll() can wait for.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { WIDTH = 160, HEIGHT = 120, FPS = 10, FRAME_BYTES = 2 * WIDTH * HEIGHT };

static int fail(int cause) {
    errno = cause;
    return -1;
}

static int is_plugged_in(void) { return access(getenv("SWITCH"), F_OK) == 0; }

static int is_its_path(const char *path) { return strcmp(path, "/dev/video-mock") == 0; }

static int is_its_descriptor(int descriptor) {
    struct itimerspec timer;
    return timerfd_gettime(descriptor, &timer) == 0;
}

int stat64(const char *path, struct stat64 *status) {
    if (is_its_path(path)) path = is_plugged_in() ? "/dev/null" : "";
    return fstatat64(AT_FDCWD, path, status, 0);
}

int stat(const char *path, struct stat *status) { return stat64(path, (struct stat64 *)status); }

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = va_arg(rest, int);
    va_end(rest);
    if (!is_its_path(path)) return openat(AT_FDCWD, path, flags, mode);
    if (!is_plugged_in()) return fail(ENOENT);
    const struct itimerspec ticks = {{0, 1000000000 / FPS}, {0, 1}};
    const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(timer, 0, &ticks, NULL);
    return timer;
}

int open(const char *path, int flags, ...) __attribute__((alias("open64")));
int __open64_2(const char *path, int flags) { return open64(path, flags, 0); }
int __open_2(const char *path, int flags) { return open64(path, flags, 0); }

ssize_t read(int descriptor, void *data, size_t size) {
    if (!is_its_descriptor(descriptor)) return syscall(SYS_read, descriptor, data, size);
    uint64_t ticks;
    syscall(SYS_read, descriptor, &ticks, sizeof ticks);
    if (!is_plugged_in()) return fail(ENODEV);
    if (size > FRAME_BYTES) size = FRAME_BYTES;
    memset(data, 128, size);
    return (ssize_t)size;
}

static int answer(uint32_t request, void *argument) {
    switch (request) {
    case VIDIOC_QUERYCAP: {
        struct v4l2_capability *device = (struct v4l2_capability *)argument;
        memset(device, 0, sizeof *device);
        device->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_READWRITE;
        return 0;
    }
    case VIDIOC_ENUM_FMT: {
        struct v4l2_fmtdesc *format = (struct v4l2_fmtdesc *)argument;
        format->pixelformat = V4L2_PIX_FMT_YUYV;
        return format->index == 0 ? 0 : fail(EINVAL);
    }
    case VIDIOC_ENUM_FRAMESIZES: {
        struct v4l2_frmsizeenum *size = (struct v4l2_frmsizeenum *)argument;
        size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
        size->discrete.width = WIDTH;
        size->discrete.height = HEIGHT;
        return size->index == 0 ? 0 : fail(EINVAL);
    }
    case VIDIOC_ENUM_FRAMEINTERVALS: {
        struct v4l2_frmivalenum *interval = (struct v4l2_frmivalenum *)argument;
        interval->type = V4L2_FRMIVAL_TYPE_DISCRETE;
        interval->discrete.numerator = 1;
        interval->discrete.denominator = FPS;
        return interval->index == 0 ? 0 : fail(EINVAL);
    }
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
    case VIDIOC_TRY_FMT: {
        const struct v4l2_pix_format only = {
            WIDTH, HEIGHT, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE, 2 * WIDTH, FRAME_BYTES, V4L2_COLORSPACE_SRGB};
        ((struct v4l2_format *)argument)->fmt.pix = only;
        return 0;
    }
    case VIDIOC_G_PARM:
    case VIDIOC_S_PARM:
        return 0;
    default:
        return fail(request == VIDIOC_ENUMINPUT || request == VIDIOC_ENUMSTD ? EINVAL : ENOTTY);
    }
}

int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (!is_its_descriptor(descriptor)) return (int)syscall(SYS_ioctl, descriptor, request, argument);
    return is_plugged_in() ? answer((uint32_t)request, argument) : fail(ENODEV);
}
