#pragma once
/* Runs a command in a rootfs through user, mount and PID namespaces. The rootfs is never changed. */
#include "common/process.h"

struct bind_mount {
	const char *host, *inside;
	bool writable;
};

/* For the runner's own files. It lies on a tmpfs, so no mount point for them reaches a writable root. */
#define CONTAINER_FILES "/dev/.envbuild"

struct container_file {
	const char *inside;
	struct span content;
};

#define WRITABLE_UPPER "upper"
#define WRITABLE_WORK "work"

struct writable_root {
	const char *dir;
	const char *upper; /* what the container changed, in overlayfs's form */
	bool is_copy;	   /* `upper` is the whole tree instead */
};

struct container {
	const char *rootfs; /* is in use, by the rule of common/tree_use.h, until the container ends */
	int rootfs_fd;	    /* if positive, the start fails unless `rootfs` still names this folder */
	struct strlist argv;
	struct span program; /* if not empty, this static executable runs in place of argv[0] */
	struct pairs env;    /* the whole environment, less what the runner adds for GPUs and bytecode */
	const char *user, *workdir;
	VEC(struct bind_mount) mounts; /* a mount point need not exist in the rootfs */
	bool host_network;	       /* else loopback alone */
	bool gpus;
	const char *bytecode_cache;	      /* a host folder for PYTHONPYCACHEPREFIX, or NULL */
	VEC(struct container_file) files;     /* mounted read-only */
	const struct writable_root *writable; /* see writable.h; NULL: only the scratch folders are */
	const char *owners;		      /* see owners.h; NULL: every file shows as the user's */
};

/* Fails with ERR_HOST and the way to enable namespaces. */
MUST_CHECK int runner_available(struct error *err);
/* Fails with ERR_HOST if a rootfs in this folder could run nothing. */
MUST_CHECK int runner_check_folder(const char *dir, struct error *err);
/* On our stdin, stdout and stderr, passing signals on. `status` is the exit status, or 128 + signal. */
MUST_CHECK int runner_attach(int *status, const struct container *container, struct error *err);
/* `how` gives the input, the time limit and where output goes; its argv and env are not used. */
MUST_CHECK int runner_capture(struct process_result *result, struct arena *arena, const struct container *container,
			      const struct process *how, struct error *err);
