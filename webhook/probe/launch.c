/* Run the probe in a child, then exec the workload. Static, so that it starts in any image.
 *
 *   launch [PROBE OPTIONS] -- COMMAND [ARGUMENT...]
 *   launch --hooked 'PROBE OPTIONS' FILE NAME [ARGUMENT...]    (from hook.c; NAME is the program's argv[0])
 *   launch --watch
 *   launch --hook-status    (prints ran, not-run or unknown)
 *
 * The workload must not be able to tell that it was wrapped. Python and shells both change their signals and
 * environment as they start, which is why this is C. It makes no diagnosis: launched.py sends it the exit code.
 * The probe gets all of our arguments, including the workload's command. If it runs without the workload's
 * LD_PRELOAD, --preload-dropped comes first. The two always come from one image, so this protocol may change.
 * bundle.py compiles it, and defines LAUNCHER, LOADER, LIBRARIES and PYTHON: paths below this program's directory.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HOOK_OPTIONS "GPU_ADMISSION_HOOK" /* the variable that has hook.c start this program */

/* The answer comes down a pipe, since a preloaded library can end the child with any exit code. */
enum { ANSWER_FD = 3, NO_ANSWER = -1, TIMED_OUT = -2 };
/* The probe writes its lines here. Whatever the loader, the driver or a preloaded library prints is discarded. */
enum { LOG_FD = 4 };
enum { STILL_WORKING = 255 }; /* may come before the answer, each time that the probe tries the driver again */
enum preload { KEEP_PRELOAD, DROP_PRELOAD };
enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 }; /* the exit codes that a shell uses */

static const double DEFAULT_TIMEOUT = 120; /* the probe's default --timeout */
static const double GRACE_SECONDS = 5;     /* past its timeout or a signal, for the probe to report a hung driver */
static const double REAP_SECONDS = 2;      /* a process stuck in the kernel module outlives SIGKILL */
/* A preloaded library can stall the probe before it has started its own clock. With one, we wait only this long
 * for a message: a little more than the 10 s that it gives one try, and the 2 s that it waits for a killed child. */
static const double PRELOAD_SECONDS = 15;

static const char *home;
static sigset_t awaited;
static int stop_signal; /* the signal that asked the container to stop, if one has */

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static char *join(const char *first, const char *separator, const char *second) {
    char *joined;
    if (asprintf(&joined, "%s%s%s", first, separator, second) < 0) _exit(CANNOT_EXECUTE);
    return joined;
}

/* surroundings.py makes the same two checks. */
static int has_preload_variable(void) {
    const char *value = getenv("LD_PRELOAD");
    return value && *value;
}

static int has_preload_file(void) {
    FILE *file = fopen("/etc/ld.so.preload", "re");
    if (!file) return 0;
    char first;
    int listed = fscanf(file, " %c", &first) == 1;
    fclose(file);
    return listed;
}

/* Exec the probe with our own loader and libc. The driver must come from the workload's library path or ld.so.cache. */
static _Noreturn void become_probe(char **options, int count, int answer, enum preload preload) {
    sigprocmask(SIG_UNBLOCK, &awaited, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(answer, ANSWER_FD);
    dup2(STDERR_FILENO, LOG_FD);
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++) dup2(nowhere, standard);
    if (preload == DROP_PRELOAD) unsetenv("LD_PRELOAD");
    unsetenv("PYTHONEXECUTABLE"); /* these two lead Python to another standard library, in spite of -I */
    unsetenv("__PYVENV_LAUNCHER__");

    char *libraries = join(home, "/", LIBRARIES), *theirs = getenv("LD_LIBRARY_PATH");
    char *start[] = {
        join(home, "/", LOADER), "--library-path", theirs && *theirs ? join(libraries, ":", theirs) : libraries,
        join(home, "/", PYTHON), "-I", "-S", "-B", "-X", "utf8", "-m", "webhook.probe.launched",
    };
    char *command[COUNT(start) + count + 2], **next = mempcpy(command, start, sizeof start);
    if (preload == DROP_PRELOAD && count > 1) *next++ = "--preload-dropped"; /* the watch has no use for it */
    next = mempcpy(next, options, count * sizeof *options);
    *next = NULL;
    execv(command[0], command);
    _exit(NOT_FOUND);
}

/* Whether the probe has written anything new. If that includes its answer, it goes to *result. */
static int read_answer(int pipe, int *result) {
    unsigned char bytes[64];
    ssize_t count = read(pipe, bytes, sizeof bytes);
    for (ssize_t i = 0; i < count; i++)
        if (bytes[i] != STILL_WORKING && *result < 0) *result = bytes[i];
    return count > 0;
}

/* Whether the child ended by the deadline, and was never silent for longer than `max_silence`.
 * It is not reaped here, so that no other process can reuse its process group's id. */
static int ends_in_time(pid_t child, int pipe, int *result, double deadline, double max_silence) {
    for (double heard = now(); now() < deadline && now() < heard + max_silence;) {
        if (read_answer(pipe, result)) heard = now();
        siginfo_t ended = {0};
        if (waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) || ended.si_pid) return 1;
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_nsec = 100000000});
        if (number > 0 && number != SIGCHLD && !stop_signal) {
            stop_signal = number;
            kill(child, SIGTERM); /* the probe then logs what it knows */
            deadline = now() + GRACE_SECONDS;
        }
    }
    return 0;
}

/* As PID 1 we inherit the probe's orphans, and must not hand them on to the workload. */
static void end_group(pid_t group) {
    kill(-group, SIGKILL);
    for (double deadline = now() + REAP_SECONDS; now() < deadline;) {
        pid_t reaped = waitpid(-group, NULL, WNOHANG);
        if (reaped < 0) return;
        if (!reaped) usleep(1000);
    }
}

static int run_probe_once(char **options, int count, double seconds, double max_silence, enum preload preload) {
    int ends[2], result = NO_ANSWER;
    if (pipe2(ends, O_NONBLOCK)) return result;
    pid_t child = fork();
    if (child >= 0) setpgid(child, child); /* in both processes, as either may run first */
    if (child == 0) become_probe(options, count, ends[1], preload);
    if (child > 0) {
        int ended = ends_in_time(child, ends[0], &result, now() + seconds, max_silence);
        end_group(child);
        read_answer(ends[0], &result);
        if (!ended && result == NO_ANSWER) result = TIMED_OUT;
    }
    close(ends[0]);
    close(ends[1]);
    return result;
}

/* The probe's exit code, or 0 if it gave none. Signals are as they were when this returns. */
static int run_probe(char **options, int count, double seconds, enum preload preload) {
    /* PID 1 gets no signal that it has no handler for, unless it blocks it. The last two are common STOPSIGNALs. */
    const int numbers[] = {SIGCHLD, SIGTERM, SIGINT, SIGQUIT};
    for (size_t i = 0; i < COUNT(numbers); i++) sigaddset(&awaited, numbers[i]);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, &awaited, &mask);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); /* if ignored, there would be no child to wait for */

    double start = now(), max_silence = has_preload_variable() || has_preload_file() ? PRELOAD_SECONDS : seconds;
    int answer = run_probe_once(options, count, seconds, max_silence, preload);
    if (answer == NO_ANSWER && !stop_signal && preload == KEEP_PRELOAD && has_preload_variable())
        answer = run_probe_once(options, count, seconds - (now() - start), max_silence, DROP_PRELOAD);
    if (answer < 0)
        dprintf(STDERR_FILENO, "gpu-admission probe: the GPU was not checked: the probe in %s %s\n", home,
                stop_signal           ? "was stopped by a signal"
                : answer == TIMED_OUT ? "did not end in time"
                                      : "could not start, or crashed");
    if (stop_signal) _exit(128 + stop_signal);

    signal(SIGCHLD, on_child); /* which also discards the one that is pending */
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return answer < 0 ? 0 : answer;
}

/* As runc does: the first executable file on PATH, with no default PATH. */
static const char *look_up(const char *name) {
    if (strchr(name, '/')) return name;
    const char *path = getenv("PATH");
    for (char *rest = path && *path ? strdup(path) : NULL, *directory; (directory = strsep(&rest, ":"));) {
        const char *file = join(*directory ? directory : ".", "/", name);
        struct stat status;
        if (!stat(file, &status) && !S_ISDIR(status.st_mode) && !access(file, X_OK)) return file;
    }
    return NULL;
}

static int become_workload(const char *file, char **command) {
    if (file) execv(file, command); /* not execvp, which would hand a file with no #! line to a shell */
    int error = file ? errno : ENOENT;
    /* A whole command line or an assignment may stand here by mistake, and hold a secret. */
    int shown = strcspn(command[0], " \t\n=");
    dprintf(STDERR_FILENO, "gpu-admission: cannot run the container's command \"%.*s%s\": %s\n", shown, command[0],
            command[0][shown] ? "..." : "",
            file ? strerror(error) : "executable file not found in $PATH");
    return error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

/* Whether the words run this launcher with the flags that the webhook gives it, even from within a shell's script. */
static int runs_a_launcher(char **words, int count) {
    const char *launcher = join(home, "/", LAUNCHER);
    for (int i = 0, is_named = 0; i < count; i++) {
        const char *rest = is_named ? words[i] : strstr(words[i], launcher);
        if (rest && strstr(rest, "--timeout")) return 1;
        is_named = rest != NULL;
    }
    return 0;
}

/* `words` are the probe's options, "--" and the workload's command. */
static int check_gpu(char **words, int count) {
    /* One start gets one probe, however another webhook has wrapped the command. Without its options, the hook only
     * takes itself out of the workload. A launcher further in is closer to the workload, so it does the check. */
    unsetenv(HOOK_OPTIONS);
    if (runs_a_launcher(words, count)) return 0;

    double timeout = DEFAULT_TIMEOUT;
    for (int i = 0; i < count - 1 && strcmp(words[i], "--"); i++)
        if (!strcmp(words[i], "--timeout")) timeout = atof(words[i + 1]);
    return run_probe(words, count, timeout + GRACE_SECONDS, KEEP_PRELOAD);
}

/* Spaces separate the options. The termination log comes last, since its path may hold spaces too. */
static int run_hooked(char *options, char *file, char **command, int count) {
    char *words[strlen(options) + count + 2], **next = words;
    for (int is_path = 0; options && !is_path;) {
        is_path = next > words && !strcmp(next[-1], "--termination-log");
        *next++ = is_path ? options : strsep(&options, " ");
    }
    *next++ = "--";
    *next++ = file;
    next = mempcpy(next, command + 1, (count - 1) * sizeof *command);
    int verdict = check_gpu(words, next - words);
    return verdict ? verdict : become_workload(file, command);
}

/* Whether the container's first process went through the loader hook. A pass leaves no mark that the workload could
 * see, so this goes by what the kernel remembers of that process: it has reaped the probe, and was started again
 * without the hook's variables. */
static const char *hook_status(void) {
    char *text = NULL, *name_end;
    size_t size = 0;
    unsigned long childrens_page_faults;
    FILE *file = fopen("/proc/1/stat", "re");
    if (!file || getdelim(&text, &size, 0, file) < 0 || !(name_end = strrchr(text, ')')) ||
        sscanf(name_end, ") %*c %*d %*d %*d %*d %*d %*u %*u %lu", &childrens_page_faults) != 1)
        return "unknown";
    int is_probing = strstr(text, " (" LAUNCHER ") ") != NULL;
    if (!childrens_page_faults && !is_probing) return "not-run";

    if (!(file = fopen("/proc/1/environ", "re"))) return "unknown"; /* it has switched to another user */
    while (getdelim(&text, &size, 0, file) > 0)
        if (!strncmp(text, HOOK_OPTIONS "=", sizeof HOOK_OPTIONS)) return "not-run";
    return ferror(file) ? "unknown" : "ran";
}

int main(int argc, char **argv) {
    home = dirname(strdup(argv[0]));
    if (argc == 2 && !strcmp(argv[1], "--hook-status")) return puts(hook_status()) < 0;
    if (argc == 2 && !strcmp(argv[1], "--watch")) return run_probe(argv + 1, 1, GRACE_SECONDS, DROP_PRELOAD);
    if (argc > 4 && !strcmp(argv[1], "--hooked")) return run_hooked(argv[2], argv[3], argv + 4, argc - 4);

    int dashes = 1;
    while (dashes < argc - 1 && strcmp(argv[dashes], "--")) dashes++;
    if (dashes >= argc - 1) {
        dprintf(STDERR_FILENO, "usage: launch [PROBE OPTIONS] -- COMMAND [ARGUMENT...]\n       launch --watch\n"
                               "       launch --hook-status\n");
        return 2;
    }
    int verdict = check_gpu(argv + 1, argc - 1);
    return verdict ? verdict : become_workload(look_up(argv[dashes + 1]), argv + dashes + 1);
}
