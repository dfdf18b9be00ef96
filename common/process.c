#include "common/process.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { KEPT_OUTPUT = 16 << 20, READ_CHUNK = 65536, STATUS_SIGNALLED = 128 };
static const char default_search_path[] = "/usr/local/bin:/usr/bin:/bin";

struct capture {
	int read_end, write_end;
	struct buf text;
	void (*on_output)(void *listener, struct span piece);
	void *listener;
};

static void capture_cleanup(struct capture *capture)
{
	fd_cleanup(&capture->read_end);
	fd_cleanup(&capture->write_end);
	buf_cleanup(&capture->text);
}

static int capture_open(struct capture *capture)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	capture->read_end = ends[0];
	capture->write_end = ends[1];
	return fcntl(capture->read_end, F_SETFL, O_NONBLOCK);
}

/* Returns whether anything came. */
static bool capture_read(struct capture *capture)
{
	if (capture->read_end < 0)
		return false;
	struct buf *text = &capture->text;
	ssize_t got = read(capture->read_end, buf_reserve(text, READ_CHUNK), READ_CHUNK);
	if (got == 0)
		close(take_fd(&capture->read_end));
	if (got <= 0)
		return false;
	buf_resize(text, text->len + got);
	if (capture->on_output)
		capture->on_output(capture->listener, (struct span){ text->data + text->len - got, got });
	if (text->len > 2 * (size_t)KEPT_OUTPUT) {
		memmove(text->data, text->data + text->len - KEPT_OUTPUT, KEPT_OUTPUT);
		buf_resize(text, KEPT_OUTPUT);
	}
	return true;
}

static struct span capture_finish(struct capture *capture, struct arena *arena)
{
	/* Bounded, since a process that left the group may go on writing. */
	for (int reads = 0; reads < KEPT_OUTPUT / READ_CHUNK && capture_read(capture); reads++)
		continue;
	size_t len = capture->text.len;
	struct span kept = span_slice(buf_span(&capture->text), len > KEPT_OUTPUT ? len - KEPT_OUTPUT : 0, SIZE_MAX);
	return (struct span){ arena_span(arena, kept), kept.len };
}

static int memory_file(const char *name, unsigned flags, struct span content, struct error *err)
{
	AUTO(fd) int fd = memfd_create(name, flags);
	if (fd < 0)
		return error_sys(err, ERR_HOST, "cannot make the in-memory file '%s'", name);
	if (fd_write_all(fd, content.data, content.len, name, err) < 0)
		return -1;
	lseek(fd, 0, SEEK_SET);
	return take_fd(&fd);
}

/* All that the child needs, prepared beforehand so that it allocates nothing after a fork among threads. */
struct child_setup {
	const char *program;
	char **argv, **env;
	int input, out, errors;
	pid_t parent;
};

static _Noreturn void run_child(const struct process *process, const struct child_setup *launch)
{
	setpgid(0, 0);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != launch->parent)
		_exit(STATUS_NOT_STARTED);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	/* Our group is in the background of any terminal that we write to. */
	signal(SIGTTOU, SIG_IGN);
	if (dup2(launch->input, STDIN_FILENO) < 0 || dup2(launch->out, STDOUT_FILENO) < 0 ||
	    dup2(launch->errors, STDERR_FILENO) < 0)
		_exit(STATUS_NOT_STARTED);
	if (process->workdir && chdir(process->workdir) < 0) {
		dprintf(STDERR_FILENO, "cannot enter '%s': %s\n", process->workdir, strerror(errno));
		_exit(STATUS_NOT_STARTED);
	}
	if (process->body)
		_exit(process->body(process->context));
	errno = ENOENT;
	if (launch->program)
		execve(launch->program, launch->argv, launch->env);
	dprintf(STDERR_FILENO, "cannot run '%s': %s\n", launch->argv[0], strerror(errno));
	_exit(STATUS_NOT_STARTED);
}

/* Does not reap, so that the group's number stays ours until we have killed what is left of it. */
static bool has_exited(pid_t child)
{
	siginfo_t info = { 0 };
	return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == child;
}

/* Returns false if the time ran out. */
static bool watch_child(pid_t child, const struct process *process, struct capture *out, struct capture *errors)
{
	double deadline = process->time_limit > 0 ? clock_seconds() + process->time_limit : INFINITY;
	while (!has_exited(child)) {
		if (clock_seconds() > (process->deadline ? *process->deadline : deadline))
			return false;
		/* Closed pipes mean that the exit is near; open ones may be held by a grandchild. */
		struct pollfd pipes[] = { { out->read_end, POLLIN }, { errors->read_end, POLLIN } };
		poll(pipes, ARRAY_SIZE(pipes), out->read_end < 0 && errors->read_end < 0 ? 1 : 50);
		capture_read(out);
		capture_read(errors);
	}
	return true;
}

int process_run(struct process_result *result, struct arena *arena, const struct process *process, struct error *err)
{
	AUTO(capture) struct capture out = { -1, -1, .on_output = process->on_output, .listener = process->listener };
	AUTO(capture) struct capture errors = { -1, -1 };
	AUTO(fd) int input = memory_file("stdin", MFD_CLOEXEC, process->input, err);
	if (input < 0)
		return -1;
	if (capture_open(&out) < 0 || capture_open(&errors) < 0)
		return error_sys(err, ERR_HOST, "cannot make a pipe");

	struct child_setup launch = { .env = environ, .input = input, .parent = getpid() };
	launch.out = process->inherit_output ? STDERR_FILENO : out.write_end;
	launch.errors = process->inherit_output || process->merge_output ? launch.out : errors.write_end;
	if (!process->body) {
		const char *search_path = process->env ? pairs_get(process->env, "PATH") : getenv("PATH");
		const char *name = process->argv.items[0];
		launch.program = strchr(name, '/') ? name : process_find_program(arena, name, search_path);
		launch.argv = strlist_argv(arena, &process->argv);
	}
	if (process->env) {
		struct strlist assignments = pairs_to_assignments(arena, process->env);
		launch.env = strlist_argv(arena, &assignments);
	}

	pid_t child = fork();
	if (child < 0)
		return error_sys(err, ERR_HOST, "cannot start a process");
	if (child == 0)
		run_child(process, &launch);
	setpgid(child, child);
	close(take_fd(&out.write_end));
	close(take_fd(&errors.write_end));

	*result = (struct process_result){ .timed_out = !watch_child(child, process, &out, &errors) };
	kill(-child, SIGKILL);
	kill(child, SIGKILL);
	int status = 0;
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return error_sys(err, ERR_HOST, "cannot wait for a process");
	result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	result->status = process_exit_status(status);
	result->out = capture_finish(&out, arena);
	result->errors = capture_finish(&errors, arena);
	return 0;
}

int process_exit_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? STATUS_SIGNALLED + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

/* sigabbrev_np, which glibc 2.28 lacks. */
static const char *signal_name(int number)
{
#define NAME(name) [SIG##name] = #name
	static const char *const names[NSIG] = { NAME(HUP),    NAME(INT),  NAME(QUIT), NAME(ILL),    NAME(TRAP),
						 NAME(ABRT),   NAME(BUS),  NAME(FPE),  NAME(KILL),   NAME(USR1),
						 NAME(SEGV),   NAME(USR2), NAME(PIPE), NAME(ALRM),   NAME(TERM),
						 NAME(STKFLT), NAME(XCPU), NAME(XFSZ), NAME(VTALRM), NAME(PROF),
						 NAME(POLL),   NAME(PWR),  NAME(SYS) };
#undef NAME
	return number > 0 && number < NSIG ? names[number] : NULL;
}

const char *process_outcome(struct arena *arena, const struct process_result *result)
{
	if (result->timed_out)
		return "ran out of time";
	if (!result->signal)
		return arena_printf(arena, "exited with status %d", result->status);
	const char *name = signal_name(result->signal);
	return name ? arena_printf(arena, "was killed by SIG%s", name)
		    : arena_printf(arena, "was killed by signal %d", result->signal);
}

const char *process_find_program(struct arena *arena, const char *name, const char *search_path)
{
	struct strlist dirs = strlist_split(arena, search_path ? search_path : default_search_path, ":");
	vec_each (dir, &dirs) {
		const char *path = path_join(arena, *dir, name);
		if (file_is_regular(path) && access(path, X_OK) == 0)
			return path;
	}
	return NULL;
}

int process_stage_program(const char **path, struct arena *arena, const char *name, struct span image,
			  struct error *err)
{
	AUTO(fd) int writable = memory_file(name, MFD_CLOEXEC, image, err);
	if (writable < 0)
		return -1;
	/* Some kernels refuse to run a file that is open for writing. This descriptor is inherited on purpose. */
	int fd = open(arena_printf(arena, "/proc/self/fd/%d", writable), O_RDONLY);
	if (fd < 0)
		return error_sys(err, ERR_HOST, "cannot stage '%s' through /proc", name);
	arena_defer_close(arena, fd);
	*path = arena_printf(arena, "/proc/self/fd/%d", fd);
	return 0;
}
