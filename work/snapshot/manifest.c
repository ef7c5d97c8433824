/* A snapshot's manifest: what is known of it as a whole, and then a listing of its roots. */
#include "work/snapshot/internal.h"

static void put_strings(struct buf *out, const strings *list)
{
	encode_varint(out, list->len);
	vec_each(text, list)
		encode_string(out, *text);
}

static bool take_strings(struct cursor *in, strings *list)
{
	uint64_t count;

	if (!decode_varint(in, &count))
		return false;
	for (const char *text; count && decode_string(in, &text); count--)
		vec_push(list, text);
	return count == 0;
}

void manifest_encode(const struct snapshot *snapshot, uint64_t earlier, struct buf *out)
{
	encode_varint(out, snapshot->kind);
	encode_string(out, snapshot->run);
	encode_string(out, snapshot->note);
	encode_time(out, snapshot->time);
	encode_varint(out, snapshot->files);
	encode_varint(out, snapshot->bytes);
	encode_varint(out, snapshot->unread);
	encode_varint(out, earlier);
	put_strings(out, &snapshot->left_out);
	put_strings(out, &snapshot->rebuildable);
	put_strings(out, &snapshot->skip);
	folder_encode(&snapshot->roots, out);
}

bool manifest_decode(struct cursor in, struct snapshot *snapshot, uint64_t *earlier)
{
	uint64_t kind;

	if (!decode_varint(&in, &kind) || kind > SNAPSHOT_UNDO)
		return false;
	snapshot->kind = (enum snapshot_kind)kind;
	return decode_string(&in, &snapshot->run) && decode_string(&in, &snapshot->note) &&
	       decode_time(&in, &snapshot->time) && snapshot->time.tv_sec >= 0 &&
	       decode_varint(&in, &snapshot->files) && decode_varint(&in, &snapshot->bytes) &&
	       decode_varint(&in, &snapshot->unread) && decode_varint(&in, earlier) &&
	       take_strings(&in, &snapshot->left_out) &&
	       take_strings(&in, &snapshot->rebuildable) && take_strings(&in, &snapshot->skip) &&
	       folder_decode(in, true, &snapshot->roots);
}

void manifest_free(struct snapshot *snapshot)
{
	free(snapshot->left_out.at);
	free(snapshot->rebuildable.at);
	free(snapshot->skip.at);
	snapshot_folder_free(&snapshot->roots);
}

const char *snapshot_kind_name(enum snapshot_kind kind)
{
	static const char *const names[] = { [SNAPSHOT_BEFORE] = "before",
		                             [SNAPSHOT_DURING] = "during",
		                             [SNAPSHOT_AFTER] = "after",
		                             [SNAPSHOT_UNDO] = "undo" };

	return names[kind];
}
