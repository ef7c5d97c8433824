/* Addresses, routes one nftables rule and a look at listeners. Runs in init and in the monitor. */
#include "net/namespace/netlink.h"

#include <linux/filter.h>
#include <linux/if.h>
#include <linux/inet_diag.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "base/fd.h"
#include "net/namespace/sockets.h"
#include "policy/net/keys.h"

#define LOOPBACK_INDEX 1
#define DUMP_PART 32768 /* the most that the kernel sends at once */
#define TABLE "sbx"
#define CHAIN "divert"
#define IPV4_DESTINATION 16 /* offsets in the headers */
#define IPV6_DESTINATION 24

const struct address inside_address = ADDRESS_V4(198, 18, 0, 1);

/* Messages that go to the kernel in one write. Only the last of a kind asks to be acknowledged. */
struct batch {
	struct buf bytes;
	struct nl_msg *message; /* the one being made */
};

static void end_message(struct batch *batch)
{
	if (!batch->message)
		return;

	const struct nlmsghdr *header = nlmsg_hdr(batch->message);
	buf_add(&batch->bytes, header, NLMSG_ALIGN(header->nlmsg_len));
	nlmsg_free(batch->message);
	batch->message = NULL;
}

static struct nl_msg *begin(struct batch *batch, int type, int flags, void *header, size_t size)
{
	end_message(batch);
	batch->message = nlmsg_alloc_simple(type, NLM_F_REQUEST | flags);
	if (!batch->message || nlmsg_append(batch->message, header, size, NLMSG_ALIGNTO) < 0)
		abort();
	return batch->message;
}

/* The kernel answers during the write: with the first error, or with the acknowledgement. */
static int submit(struct batch *batch, int protocol)
{
	auto_close int fd = inside_socket(AF_NETLINK, SOCK_RAW, protocol);
	struct {
		struct nlmsghdr header;
		struct nlmsgerr result;
	} answer = { 0 };

	end_message(batch);

	bool answered = fd >= 0 && send(fd, batch->bytes.data, batch->bytes.len, 0) >= 0 &&
	                recv(fd, &answer, sizeof(answer), 0) == sizeof(answer) &&
	                answer.header.nlmsg_type == NLMSG_ERROR;
	int error = answered ? answer.result.error : errno ? -errno : -EPROTO;
	buf_free(&batch->bytes);
	return error;
}

static void put_address(struct nl_msg *message, int type, const struct address *address)
{
	int size = address_is_v4(address) ? 4 : 16;

	nla_put(message, type, size, address->bytes + 16 - size);
}

int netlink_raise_loopback(void)
{
	struct ifinfomsg link = { .ifi_index = LOOPBACK_INDEX,
		                  .ifi_flags = IFF_UP,
		                  .ifi_change = IFF_UP };
	struct ifaddrmsg address = { .ifa_family = AF_INET,
		                     .ifa_prefixlen = (uint8_t)(virtual_v4.bits - ADDRESS_V4_BITS),
		                     .ifa_index = LOOPBACK_INDEX };
	struct batch batch = { 0 };

	begin(&batch, RTM_SETLINK, 0, &link, sizeof(link));
	put_address(begin(&batch, RTM_NEWADDR, NLM_F_CREATE | NLM_F_ACK, &address, sizeof(address)),
	            IFA_LOCAL, &inside_address);
	return submit(&batch, NETLINK_ROUTE);
}

int netlink_route(const struct range *range)
{
	bool v4 = address_is_v4(&range->first);
	struct rtmsg route = { .rtm_family = v4 ? AF_INET : AF_INET6,
		               .rtm_dst_len = (uint8_t)(range->bits - (v4 ? ADDRESS_V4_BITS : 0)),
		               .rtm_table = RT_TABLE_LOCAL,
		               .rtm_protocol = RTPROT_STATIC,
		               .rtm_scope = RT_SCOPE_HOST,
		               .rtm_type = RTN_LOCAL };
	struct batch batch = { 0 };
	struct nl_msg *message =
		begin(&batch, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE | NLM_F_ACK, &route,
	              sizeof(route));

	put_address(message, RTA_DST, &range->first);
	nla_put_u32(message, RTA_OIF, LOOPBACK_INDEX);
	/* Or a client would take the address that it dials for its own. */
	if (v4)
		put_address(message, RTA_PREFSRC, &inside_address);
	return submit(&batch, NETLINK_ROUTE);
}

static struct nl_msg *begin_nft(struct batch *batch, int type, int flags)
{
	return begin(batch, NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | flags,
	             &(struct nfgenmsg){ .nfgen_family = NFPROTO_INET }, sizeof(struct nfgenmsg));
}

static void mark_batch(struct batch *batch, int type)
{
	begin(batch, type, 0, &(struct nfgenmsg){ .res_id = htons(NFNL_SUBSYS_NFTABLES) },
	      sizeof(struct nfgenmsg));
}

/* One step of a rule: its numbers as pairs that end with 0, and a value if `data_type` is set. */
static void put_step(struct nl_msg *message, const char *name, const uint32_t *pairs, int data_type,
                     const void *data, int size)
{
	struct nlattr *step = nla_nest_start(message, NFTA_LIST_ELEM);

	nla_put_string(message, NFTA_EXPR_NAME, name);

	struct nlattr *arguments = nla_nest_start(message, NFTA_EXPR_DATA);
	for (; *pairs; pairs += 2)
		nla_put_u32(message, (int)pairs[0], htonl(pairs[1]));
	if (data_type) {
		struct nlattr *value = nla_nest_start(message, data_type);

		nla_put(message, NFTA_DATA_VALUE, size, data);
		nla_nest_end(message, value);
	}
	nla_nest_end(message, arguments);
	nla_nest_end(message, step);
}

static void compare(struct nl_msg *message, uint32_t operation, const void *bytes, int size)
{
	put_step(message, "cmp",
	         (uint32_t[]){ NFTA_CMP_SREG, NFT_REG_1, NFTA_CMP_OP, operation, 0 }, NFTA_CMP_DATA,
	         bytes, size);
}

static void if_meta_is(struct nl_msg *message, uint32_t key, uint8_t value)
{
	put_step(message, "meta", (uint32_t[]){ NFTA_META_DREG, NFT_REG_1, NFTA_META_KEY, key, 0 },
	         0, NULL, 0);
	compare(message, NFT_CMP_EQ, &value, 1);
}

static void unless_header_has(struct nl_msg *message, uint32_t offset, const void *bytes, int size)
{
	put_step(message, "payload",
	         (uint32_t[]){ NFTA_PAYLOAD_DREG, NFT_REG_1, NFTA_PAYLOAD_BASE,
	                       NFT_PAYLOAD_NETWORK_HEADER, NFTA_PAYLOAD_OFFSET, offset,
	                       NFTA_PAYLOAD_LEN, (uint32_t)size, 0 },
	         0, NULL, 0);
	compare(message, NFT_CMP_NEQ, bytes, size);
}

/* In nft's words: "meta l4proto tcp ip daddr != { 127.0.0.0/8, 198.18.0.1 } tproxy to :PORT". */
static void add_rule(struct batch *batch, uint8_t family, uint16_t port, int flags)
{
	struct nl_msg *message = begin_nft(batch, NFT_MSG_NEWRULE, NLM_F_APPEND | flags);

	nla_put_string(message, NFTA_RULE_TABLE, TABLE);
	nla_put_string(message, NFTA_RULE_CHAIN, CHAIN);

	struct nlattr *steps = nla_nest_start(message, NFTA_RULE_EXPRESSIONS);
	if_meta_is(message, NFT_META_NFPROTO, family);
	if_meta_is(message, NFT_META_L4PROTO, IPPROTO_TCP);
	if (family == NFPROTO_IPV4) {
		unless_header_has(message, IPV4_DESTINATION, &(uint8_t){ IN_LOOPBACKNET }, 1);
		unless_header_has(message, IPV4_DESTINATION, inside_address.bytes + 12, 4);
	} else {
		unless_header_has(message, IPV6_DESTINATION, &in6addr_loopback, 16);
	}
	put_step(message, "immediate", (uint32_t[]){ NFTA_IMMEDIATE_DREG, NFT_REG_1, 0 },
	         NFTA_IMMEDIATE_DATA, &(uint16_t){ htons(port) }, 2);
	put_step(message, "tproxy",
	         (uint32_t[]){ NFTA_TPROXY_FAMILY, NFPROTO_UNSPEC, NFTA_TPROXY_REG_PORT, NFT_REG_1,
	                       0 },
	         0, NULL, 0);
	nla_nest_end(message, steps);
}

int netlink_divert(uint16_t port)
{
	struct batch batch = { 0 };

	mark_batch(&batch, NFNL_MSG_BATCH_BEGIN);
	nla_put_string(begin_nft(&batch, NFT_MSG_NEWTABLE, 0), NFTA_TABLE_NAME, TABLE);

	struct nl_msg *chain = begin_nft(&batch, NFT_MSG_NEWCHAIN, 0);
	nla_put_string(chain, NFTA_CHAIN_TABLE, TABLE);
	nla_put_string(chain, NFTA_CHAIN_NAME, CHAIN);
	nla_put_string(chain, NFTA_CHAIN_TYPE, "filter");

	struct nlattr *hook = nla_nest_start(chain, NFTA_CHAIN_HOOK);
	nla_put_u32(chain, NFTA_HOOK_HOOKNUM, htonl(NF_INET_PRE_ROUTING));
	nla_put_u32(chain, NFTA_HOOK_PRIORITY, 0);
	nla_nest_end(chain, hook);

	add_rule(&batch, NFPROTO_IPV4, port, 0);
	add_rule(&batch, NFPROTO_IPV6, port, NLM_F_ACK);
	mark_batch(&batch, NFNL_MSG_BATCH_END);
	return submit(&batch, NETLINK_NETFILTER);
}

static void report_listener(const struct inet_diag_msg *entry, listener_fn *fn)
{
	struct address address = any_v4;
	size_t size = entry->idiag_family == AF_INET ? 4 : 16;

	memcpy(address.bytes + 16 - size, entry->id.idiag_src, size);
	fn(&address, ntohs(entry->id.idiag_sport));
}

/* The kernel makes each part of the dump as the last is read, so nothing here waits. */
static int family_listeners(int sock_diag, uint8_t family, listener_fn *fn)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 query;
	} request = { .header = { .nlmsg_len = sizeof(request),
		                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		                  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		      .query = { .sdiag_family = family,
		                 .sdiag_protocol = IPPROTO_TCP,
		                 .idiag_states = 1 << TCP_LISTEN } };
	struct nlmsghdr part[DUMP_PART / sizeof(struct nlmsghdr)];

	if (send(sock_diag, &request, sizeof(request), 0) < 0)
		return -errno;
	for (int left; (left = (int)recv(sock_diag, part, sizeof(part), 0)) > 0;)
		for (struct nlmsghdr *at = part; nlmsg_ok(at, left); at = nlmsg_next(at, &left)) {
			/* Both the end of a dump and an error start with a negative errno, or 0. */
			if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return *(int *)nlmsg_data(at);
			report_listener(nlmsg_data(at), fn);
		}
	return -errno;
}

int netlink_listeners(int sock_diag, listener_fn *fn)
{
	int error = family_listeners(sock_diag, AF_INET, fn);

	/* A kernel may lack IPv6. */
	if (!error)
		family_listeners(sock_diag, AF_INET6, fn);
	return error;
}

int netlink_hear_closings(void)
{
	/* A socket that was connected still has its peer's port. */
	struct sock_filter without_peer[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS,
		         NLMSG_HDRLEN + offsetof(struct inet_diag_msg, id.idiag_dport)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, NLMSG_HDRLEN),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = { ARRAY_LEN(without_peer), without_peer };
	struct sockaddr_nl groups = { .nl_family = AF_NETLINK,
		                      .nl_groups = 1 << (SKNLGRP_INET_TCP_DESTROY - 1) |
		                                   1 << (SKNLGRP_INET6_TCP_DESTROY - 1) };
	auto_close int fd = inside_socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0 ||
	    bind(fd, (struct sockaddr *)&groups, sizeof(groups)) < 0)
		return -errno;
	return take_fd(&fd);
}
