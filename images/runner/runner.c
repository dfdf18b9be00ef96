/* Three processes: ours, the container's init, and the command. The first two only pass signals on. */
#include "images/runner/runner.h"
#include "common/file.h"
#include "common/path.h"
#include "images/runner/account.h"
#include "images/runner/gpus.h"
#include "images/runner/mounts.h"
#include "images/runner/owners.h"
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define BYTECODE_INSIDE "/run/envbuild/bytecode"

enum { STATUS_SETUP_FAILED = 125, STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

struct container_launch {
	struct arena arena;
	struct container container; /* completed; with no argv it only tests the namespaces */
	struct account account;
	uid_t host_uid;
	gid_t host_gid;
	bool detached;		 /* from our terminal */
	int error_in, error_out; /* a pipe that carries a struct error from the set-up */
	sigset_t original_mask;
};

static void launch_cleanup(struct container_launch *launch)
{
	fd_cleanup(&launch->error_in);
	fd_cleanup(&launch->error_out);
	arena_cleanup(&launch->arena);
}

#define LAUNCH_INIT ((struct container_launch){ .error_in = -1, .error_out = -1 })

static int make_real(const char **path, struct arena *arena, struct error *err)
{
	AUTO(heap) char *real = realpath(*path, NULL);
	if (!real)
		return error_sys(err, ERR_INPUT, "cannot mount '%s'", *path);
	*path = arena_str(arena, real);
	return 0;
}

static void set_default(struct container_launch *launch, const char *name, const char *value)
{
	pairs_set_default(&launch->arena, &launch->container.env, name, value);
}

int runner_check_folder(const char *dir, struct error *err)
{
	if (!dir_is_noexec(dir))
		return 0;
	error_format(err, ERR_HOST, "no program of the image can start here, since its filesystem is mounted noexec");
	return error_hint(err, "keep builds (-o) and the cache (--cache) on another filesystem");
}

/* An overlay is a mount of its own, with its own flags. */
static int check_root(const struct container *container, struct error *err)
{
	const struct writable_root *writable = container->writable;
	if (!container->argv.len || (writable && !writable->is_copy))
		return 0;
	return runner_check_folder(writable ? writable->upper : container->rootfs, err);
}

static int prepare(struct container_launch *launch, const struct container *wanted, struct error *err)
{
	struct arena *arena = &launch->arena;
	struct container *container = &launch->container;
	*container = *wanted;
	/* With no spare capacity, a push copies the list instead of writing into the caller's. */
	container->mounts.capacity = container->mounts.len;
	container->files.capacity = container->files.len;
	container->env = (struct pairs){ 0 };
	pairs_set_all(arena, &container->env, &wanted->env);
	if (make_real(&container->rootfs, arena, err) < 0 || check_root(container, err) < 0 ||
	    account_find(&launch->account, arena, container->rootfs, container->user, err) < 0)
		return -1;
	set_default(launch, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
	set_default(launch, "HOME", launch->account.home ? launch->account.home : "/tmp");
	/* torch's inductor fails under a UID with no name. */
	set_default(launch, "USER", launch->account.name ? launch->account.name : "user");
	if (container->bytecode_cache) {
		set_default(launch, "PYTHONPYCACHEPREFIX", BYTECODE_INSIDE);
		vec_push(arena, &container->mounts,
			 (struct bind_mount){ container->bytecode_cache, BYTECODE_INSIDE, true });
	}
	if (container->owners)
		owners_preload(container, arena);
	if (container->writable) {
		struct writable_root *root = arena_new(arena, struct writable_root);
		*root = *container->writable;
		container->writable = root;
		if (make_real(&root->dir, arena, err) < 0)
			return -1;
	}
	if (container->gpus && runner_add_gpus(container, arena, err) < 0)
		return -1;
	vec_each (mount, &container->mounts) {
		if (make_real(&mount->host, arena, err) < 0)
			return -1;
	}
	return 0;
}

static int write_setting(const char *path, const char *text, struct error *err)
{
	AUTO(fd) int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return error_sys(err, ERR_HOST, "cannot write '%s'", path);
	return 0;
}

static int map_identity(struct container_launch *launch, struct error *err)
{
	const char *users = arena_printf(&launch->arena, "%u %u 1\n", launch->account.uid, launch->host_uid);
	const char *groups = arena_printf(&launch->arena, "%u %u 1\n", launch->account.gid, launch->host_gid);
	if (file_exists("/proc/self/setgroups") && write_setting("/proc/self/setgroups", "deny", err) < 0)
		return -1;
	return write_setting("/proc/self/uid_map", users, err) < 0 ? -1
								   : write_setting("/proc/self/gid_map", groups, err);
}

static int start_loopback(struct error *err)
{
	/* Libraries look their own host name up, and this one resolves. */
	static const char hostname[] = "localhost";
	if (sethostname(hostname, strlen(hostname)) < 0)
		return error_sys(err, ERR_HOST, "cannot set the host name");
	struct ifreq request = { .ifr_name = "lo" };
	AUTO(fd) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && ioctl(fd, SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_UP))
		return 0;
	request.ifr_flags |= IFF_UP;
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
		return error_sys(err, ERR_HOST, "cannot start the loopback interface");
	return 0;
}

/* What root needs to treat a writable root's files as its own. They reach no file that is not the caller's. */
enum { FILE_CAPABILITIES = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID };

/* Else the container's root could remount the rootfs, or read the host's variables from init's memory. */
static int drop_privileges(uint32_t kept, struct error *err)
{
	for (int capability = 0; prctl(PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; capability++)
		if (capability >= 32 || !(kept >> capability & 1))
			prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { .effective = kept, .permitted = kept } };
	if (syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return error_sys(err, ERR_HOST, "cannot drop privileges");
	return 0;
}

static int set_up(struct container_launch *launch, struct error *err)
{
	const struct container *container = &launch->container;
	/* The modes of new files may end up in a layer. */
	if (container->writable)
		umask(022);
	if (map_identity(launch, err) < 0 || (!container->host_network && start_loopback(err) < 0) ||
	    mounts_enter(&launch->arena, container, err) < 0)
		return -1;
	if (container->owners &&
	    owners_write_table(&launch->arena, container, launch->account.uid, launch->account.gid, err) < 0)
		return -1;
	if (container->workdir && chdir(container->workdir) < 0)
		return error_sys(err, ERR_INPUT, "cannot enter '%s'", container->workdir);
	if (launch->detached)
		setsid();
	return drop_privileges(container->writable && !launch->account.uid ? FILE_CAPABILITIES : 0, err);
}

static int send_error(const struct container_launch *launch, const struct error *err)
{
	if (write(launch->error_out, err, sizeof(*err)) < 0)
		error_print(err, "envbuild");
	return STATUS_SETUP_FAILED;
}

/* A descriptor of the host would be a way out of the rootfs. */
static void close_host_descriptors(struct arena *arena)
{
	struct strlist open_now = dir_list(arena, "/proc/self/fd");
	vec_each (number, &open_now) {
		uint64_t fd;
		if (span_to_u64(span_of(*number), &fd) && fd > STDERR_FILENO)
			fcntl((int)fd, F_SETFD, FD_CLOEXEC);
	}
}

static int execute(struct container_launch *launch)
{
	struct arena *arena = &launch->arena;
	const struct container *container = &launch->container;
	struct strlist env = pairs_to_assignments(arena, &container->env);
	const char *program = container->argv.items[0];
	struct error err = ERROR_INIT;
	/* Its own /proc entries are closed to a process that is not dumpable. */
	prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	close_host_descriptors(arena);
	if (container->program.len && process_stage_program(&program, arena, program, container->program, &err) < 0)
		return send_error(launch, &err);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigprocmask(SIG_SETMASK, &launch->original_mask, NULL);
	environ = strlist_argv(arena, &env);
	execvp(program, strlist_argv(arena, &container->argv));
	int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
	error_sys(&err, ERR_INPUT, "cannot run '%s'", container->argv.items[0]);
	error_print(&err, "envbuild");
	return status;
}

static sigset_t supervised_signals(void)
{
	static const int numbers[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH };
	sigset_t signals;
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&signals, numbers[i]);
	return signals;
}

/* Passes signals on until the child ends. `reaped` is the child, or -1 in init, which inherits the orphans. */
static int supervise(pid_t child, pid_t reaped)
{
	sigset_t signals = supervised_signals();
	for (;;) {
		int status;
		for (pid_t ended; (ended = waitpid(reaped, &status, WNOHANG)) > 0;) {
			if (ended == child)
				return process_exit_status(status);
		}
		/* What the terminal sends has reached the whole group already. */
		siginfo_t info;
		if (sigwaitinfo(&signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
			kill(child, info.si_signo);
	}
}

/* The signal comes only if the parent dies later. In a new PID namespace getppid tells nothing, so the parent holds a
 * pipe open. */
static bool end_with_parent(const int lifeline[2])
{
	close(lifeline[1]);
	return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && poll(&(struct pollfd){ lifeline[0], POLLIN }, 1, 0) == 0;
}

static int run_init(struct container_launch *launch)
{
	struct error err = ERROR_INIT;
	if (set_up(launch, &err) < 0)
		return send_error(launch, &err);
	if (!launch->container.argv.len)
		return 0;
	pid_t command = fork();
	if (command == 0)
		_exit(execute(launch));
	if (command > 0)
		return supervise(command, -1);
	error_sys(&err, ERR_HOST, "cannot start a process");
	return send_error(launch, &err);
}

static int start_and_wait(void *context)
{
	struct container_launch *launch = context;
	struct error err = ERROR_INIT;
	int lifeline[2];
	if (pipe2(lifeline, O_CLOEXEC) < 0) {
		error_sys(&err, ERR_HOST, "cannot make a pipe");
		return send_error(launch, &err);
	}
	AUTO(fd) int watched = lifeline[0], held = lifeline[1];
	sigset_t signals = supervised_signals();
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &launch->original_mask);
	unsigned long flags = SIGCHLD | CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC;
	if (!launch->container.host_network)
		flags |= CLONE_NEWNET | CLONE_NEWUTS;
	pid_t init = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
	if (init == 0)
		_exit(end_with_parent(lifeline) ? run_init(launch) : STATUS_SETUP_FAILED);
	if (init < 0)
		error_sys(&err, ERR_HOST, "cannot create user namespaces");
	int status = init < 0 ? send_error(launch, &err) : supervise(init, init);
	sigprocmask(SIG_SETMASK, &launch->original_mask, NULL);
	return status;
}

static const char *how_to_enable(struct arena *arena)
{
	if (str_starts(file_read_optional(arena, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"), "1"))
		return "AppArmor restricts user namespaces: 'sudo sysctl "
		       "kernel.apparmor_restrict_unprivileged_userns=0'";
	if (str_starts(file_read_optional(arena, "/proc/sys/kernel/unprivileged_userns_clone"), "0"))
		return "turn user namespaces on: 'sudo sysctl kernel.unprivileged_userns_clone=1'";
	if (str_starts(file_read_optional(arena, "/proc/sys/user/max_user_namespaces"), "0"))
		return "turn user namespaces on: 'sudo sysctl user.max_user_namespaces=16384'";
	return "inside Docker, add '--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
	       "--security-opt systempaths=unconfined'; or run envbuild-verify in the image itself";
}

static int launch_open(struct container_launch *launch, const struct container *container, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_sys(err, ERR_HOST, "cannot make a pipe");
	launch->error_in = ends[0];
	launch->error_out = ends[1];
	launch->host_uid = geteuid();
	launch->host_gid = getegid();
	return prepare(launch, container, err);
}

static int receive_error(struct container_launch *launch, struct error *err)
{
	struct error sent;
	if (read(launch->error_in, &sent, sizeof(sent)) != sizeof(sent))
		return 0;
	*err = sent;
	if (err->kind == ERR_HOST)
		error_hint(err, "%s", how_to_enable(&launch->arena));
	return error_wrap(err, "starting the container");
}

int runner_attach(int *status, const struct container *container, struct error *err)
{
	AUTO(launch) struct container_launch launch = LAUNCH_INIT;
	if (launch_open(&launch, container, err) < 0)
		return -1;
	fflush(NULL);
	*status = start_and_wait(&launch);
	return receive_error(&launch, err);
}

int runner_capture(struct process_result *result, struct arena *arena, const struct container *container,
		   const struct process *how, struct error *err)
{
	AUTO(launch) struct container_launch launch = LAUNCH_INIT;
	struct process process = *how;
	process.workdir = NULL;
	process.body = start_and_wait;
	process.context = &launch;
	launch.detached = true;
	if (launch_open(&launch, container, err) < 0 || process_run(result, arena, &process, err) < 0)
		return -1;
	return receive_error(&launch, err);
}

int runner_available(struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct container empty = { 0 };
	struct process_result result;
	if (dir_make_temporary(&empty.rootfs, &arena, NULL, err) < 0)
		return -1;
	return runner_capture(&result, &arena, &empty, &(struct process){ 0 }, err);
}
