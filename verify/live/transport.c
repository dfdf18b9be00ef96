#include "verify/live/transport.h"

static bool is_inside_node(const char *transport)
{
	return str_is(transport, "nvlink") || str_is(transport, "p2p") || str_is(transport, "shm");
}

static const char *network_name(struct arena *arena, struct span name)
{
	if (span_starts(name, "IB"))
		return "ib"; /* also IBext, and RoCE, which uses the same verbs */
	if (span_find(name, "Libfabric") || span_is(name, "OFI"))
		return "efa";
	return arena_lower(arena, name);
}

/* From "Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM" or "... [send] via NET/IB/0/GDRDMA". */
static const char *transport_in_line(struct arena *arena, struct span line, bool over_nvlink)
{
	struct span before, route, name, rest;
	if (!span_cut(line, " via ", &before, &route) || !span_find(before, " -> "))
		return NULL;
	if (span_starts(route, "P2P/"))
		return over_nvlink || span_find(route, "MNNVL") ? "nvlink" : "p2p";
	if (span_starts(route, "SHM") || span_starts(route, "direct shared memory"))
		return "shm";
	if (!span_eat(&route, "NET/") && !span_eat(&route, "COLLNET/"))
		return NULL;
	span_cut(route, "/", &name, &rest);
	return network_name(arena, span_trim(name));
}

struct strlist transports_in_log(struct arena *arena, const char *log)
{
	/* Connections say only "P2P". The search for rings says over what: "Pattern 4, ..., type NVL/PIX". */
	bool over_nvlink = log && (strstr(log, "type NVL/") || strstr(log, "type NVB/"));
	struct strlist transports = { 0 };
	for (struct span rest = span_of(log), line; span_next_line(&rest, &line);) {
		const char *transport = transport_in_line(arena, line, over_nvlink);
		if (transport)
			strlist_add_once(arena, &transports, transport);
	}
	return transports;
}

int transport_validate(const char *name, struct error *err)
{
	if (is_inside_node(name) || str_is(name, "ib") || str_is(name, "efa") || str_is(name, "socket"))
		return 0;
	return error_set(err, ERR_INPUT, "unknown transport '%s', expected ib, efa, nvlink, p2p, shm or socket", name);
}

enum transport_verdict transport_judge(const char *wanted, const struct strlist *used)
{
	enum transport_verdict verdict = TRANSPORT_UNTESTED;
	vec_each (transport, used) {
		bool matches = str_is(*transport, wanted) || (str_is(wanted, "p2p") && str_is(*transport, "nvlink"));
		if (matches)
			verdict = TRANSPORT_MET;
		else if (is_inside_node(*transport) == is_inside_node(wanted) || str_is(*transport, "socket"))
			return TRANSPORT_UNMET;
	}
	return verdict;
}
