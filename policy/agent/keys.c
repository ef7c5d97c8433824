/* The [agent PROGRAM] sections of a policy. Pure. */
#include "policy/agent/keys.h"

#include "policy.h"

enum {
	KEY_RESUME,
	KEY_ONE_SHOT,
	KEY_OWN_WORK,
	KEY_RECORDS
};

static struct agent *agent_of(struct policy *policy, const struct setting *setting)
{
	vec_each(agent, &policy->agents.all)
		if (streq(agent->program, setting->section_name))
			return agent;
	return vec_push(&policy->agents.all, (struct agent){ .program = setting->section_name });
}

static bool add_instructions(struct policy *policy, const struct setting *setting,
                             UNUSED struct error *error)
{
	vec_push(&agent_of(policy, setting)->instructions, *setting);
	return true;
}

static bool set_history(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *mark = strstr(setting->value, ID_MARK);

	if (mark && strpbrk(mark + strlen(ID_MARK), "/*?[{"))
		return setting_fail(error, setting,
		                    "'%.200s' is not valid; only a plain ending may follow " ID_MARK
		                    ", as in " ID_MARK ".jsonl",
		                    setting->value);
	agent_of(policy, setting)->history = setting->value;
	return true;
}

static bool set_history_from(struct policy *policy, const struct setting *setting,
                             UNUSED struct error *error)
{
	agent_of(policy, setting)->history_from = setting->value;
	return true;
}

static bool set_memory(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *mark = strstr(setting->value, ID_MARK);

	if (!mark || strpbrk(mark + strlen(ID_MARK), "/*?[{") || *setting->value == '/' ||
	    strstr(setting->value, ".."))
		return setting_fail(error, setting,
		                    "'%.200s' is not valid; give a path below the conversations' "
		                    "folder, such as memory/" ID_MARK ".md",
		                    setting->value);
	agent_of(policy, setting)->memory = setting->value;
	return true;
}

static bool set_id_key(struct policy *policy, const struct setting *setting,
                       UNUSED struct error *error)
{
	agent_of(policy, setting)->id_key = setting->value;
	return true;
}

static bool set_folder_key(struct policy *policy, const struct setting *setting,
                           UNUSED struct error *error)
{
	agent_of(policy, setting)->folder_key = setting->value;
	return true;
}

static bool add_arguments(struct policy *policy, const struct setting *setting,
                          UNUSED struct error *error)
{
	struct agent *agent = agent_of(policy, setting);
	strings *list = setting->key->variant == KEY_RESUME ? &agent->resume : &agent->one_shot;
	auto_free char *words = xstrdup(setting->value);

	for (char *rest = words, *word; (word = strsep(&rest, " \t,"));)
		if (*word)
			vec_push(list, (const char *)xstrdup(word));
	return true;
}

static bool add_path(struct policy *policy, const struct setting *setting,
                     UNUSED struct error *error)
{
	struct agent *agent = agent_of(policy, setting);
	strings *list = setting->key->variant == KEY_OWN_WORK ? &agent->own_work : &agent->records;

	vec_push(list, setting->value);
	return true;
}

bool agent_set_import(struct policy *policy, const struct setting *setting, struct error *error)
{
	int choice = setting_choice(setting, (const char *const[]){ "no", "yes", NULL }, error);
	struct origin *from = choice == 1 ? xcalloc(1, sizeof(*from)) : NULL;

	if (from)
		*from = setting->from;
	policy->agents.import = from;
	return choice >= 0;
}

const struct key agent_keys[] = {
	{ "instructions", NULL, "PATH", KEY_LIST | KEY_PATH | KEY_OPTIONAL, add_instructions, NULL,
	  "the file that gains a few lines about the sandbox" },
	{ "history", NULL, "PATTERN", KEY_PATH, set_history, NULL,
	  "the files of conversations in a state, with " ID_MARK " for the id" },
	{ "history-from", NULL, "PATH", KEY_PATH | KEY_OPTIONAL, set_history_from, NULL,
	  "the host's folder for that state, if it is elsewhere" },
	{ "memory", NULL, "PATTERN", 0, set_memory, NULL,
	  "the agent's notes beside its conversations, which come in with them" },
	{ "folder-key", NULL, "NAME", 0, set_folder_key, NULL,
	  "the JSON key that names the folder of a conversation" },
	{ "id-key", NULL, "NAME", 0, set_id_key, NULL,
	  "the JSON key with a conversation's id, if its name has less" },
	{ "resume", NULL, "ARGUMENT...", KEY_LIST, add_arguments, NULL,
	  "arguments that resume a conversation; sbx prints the first", KEY_RESUME },
	{ "one-shot", NULL, "ARGUMENT...", KEY_LIST, add_arguments, NULL,
	  "arguments with which no line for resuming is printed", KEY_ONE_SHOT },
	{ "own-work", NULL, "PATH", KEY_LIST | KEY_PATH, add_path, NULL,
	  "what a run in the agent's own folder may change there unasked", KEY_OWN_WORK },
	{ "records", NULL, "PATH", KEY_LIST | KEY_PATH, add_path, NULL,
	  "more files about all projects, which that folder's git must lack", KEY_RECORDS },
	{ 0 },
};
