/*
 * The digest of objects: SHA-256, by the processor's own instructions where it has them. They are
 * several times as fast as libmd, and hashing is most of what a first snapshot costs.
 */
#include <sha2.h>

#include "work/snapshot/internal.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <pthread.h>

#define BLOCK 64

/* FIPS 180-4, 4.2.2. */
static const uint32_t round_constants[64] __attribute__((aligned(16))) = {
	0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4,
	0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe,
	0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f,
	0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7,
	0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc,
	0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
	0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116,
	0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
	0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
	0xc67178f2,
};

static bool has_instructions;

static void ask_processor(void)
{
	unsigned a, b, c, d;

	has_instructions = __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_SHA &&
	                   __get_cpuid(1, &a, &b, &c, &d) && c & bit_SSSE3;
}

/* The instructions keep the state as the words F, E, B, A and H, G, D, C. */
__attribute__((target("sha,ssse3"))) static void compress(uint32_t state[8], const uint8_t *bytes,
                                                          size_t blocks)
{
	const __m128i big_endian =
		_mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
	__m128i abef = _mm_loadu_si128((const void *)state);
	__m128i cdgh = _mm_loadu_si128((const void *)(state + 4));

	for (; blocks; blocks--, bytes += BLOCK) {
		__m128i abef_before = abef, cdgh_before = cdgh, words[16];

#pragma GCC unroll 16
		for (size_t i = 0; i < 16; i++) {
			if (i < 4) {
				words[i] = _mm_shuffle_epi8(
					_mm_loadu_si128((const void *)(bytes + 16 * i)),
					big_endian);
			} else {
				__m128i part = _mm_add_epi32(
					_mm_sha256msg1_epu32(words[i - 4], words[i - 3]),
					_mm_alignr_epi8(words[i - 1], words[i - 2], 4));

				words[i] = _mm_sha256msg2_epu32(part, words[i - 1]);
			}
			__m128i sum = _mm_add_epi32(
				words[i], _mm_load_si128((const void *)(round_constants + 4 * i)));
			cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sum);
			abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(sum, 0x0e));
		}
		abef = _mm_add_epi32(abef, abef_before);
		cdgh = _mm_add_epi32(cdgh, cdgh_before);
	}
	_mm_storeu_si128((void *)state, abef);
	_mm_storeu_si128((void *)(state + 4), cdgh);
}

static void digest_by_instructions(const uint8_t *bytes, size_t len, uint8_t digest[SHA256_SIZE])
{
	static const uint8_t place[8] = { 3, 2, 7, 6, 1, 0, 5, 4 }; /* of A to H in the state */
	uint32_t state[8] = { 0x9b05688c, 0x510e527f, 0xbb67ae85, 0x6a09e667,
		              0x5be0cd19, 0x1f83d9ab, 0xa54ff53a, 0x3c6ef372 };
	uint8_t last[2 * BLOCK] = { 0 };
	uint64_t bits = htobe64((uint64_t)len * 8);
	size_t rest = len % BLOCK, padded = rest + 1 + sizeof(bits) > BLOCK ? 2 * BLOCK : BLOCK;

	compress(state, bytes, len / BLOCK);
	memcpy(last, bytes + len - rest, rest);
	last[rest] = 0x80;
	memcpy(last + padded - sizeof(bits), &bits, sizeof(bits));
	compress(state, last, padded / BLOCK);
	for (size_t i = 0; i < 8; i++) {
		uint32_t word = htobe32(state[place[i]]);

		memcpy(digest + 4 * i, &word, sizeof(word));
	}
}
#endif

void object_digest(const void *bytes, size_t len, uint8_t digest[SHA256_SIZE])
{
	SHA2_CTX context;

	if (!len)
		bytes = "";
#ifdef __x86_64__
	static pthread_once_t asked = PTHREAD_ONCE_INIT;

	pthread_once(&asked, ask_processor);
	if (has_instructions) {
		digest_by_instructions(bytes, len, digest);
		return;
	}
#endif
	SHA256Init(&context);
	SHA256Update(&context, bytes, len);
	SHA256Final(digest, &context);
}
