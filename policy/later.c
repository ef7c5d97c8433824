/* Files that cannot be protected, only reported. The protected ones are in profiles/default.ini. */
#include "policy/later.h"

/* Each name matches at any depth, with everything beneath it. */
static const struct {
	const char *name, *kind;
} known[] = {
	{ "package.json", "npm scripts" },
	{ ".npmrc", "npm settings" },
	{ ".yarnrc.yml", "yarn settings" },
	{ ".pnpmfile.cjs", "pnpm hooks" },
	{ "node_modules", "installed packages" },
	{ ".venv", "installed packages" },
	{ "venv", "installed packages" },
	{ "Makefile", "build rules" },
	{ "makefile", "build rules" },
	{ "GNUmakefile", "build rules" },
	{ "justfile", "build rules" },
	{ "Justfile", "build rules" },
	{ "Taskfile.yml", "build rules" },
	{ "Rakefile", "build rules" },
	{ "Gemfile", "build rules" },
	{ "CMakeLists.txt", "build rules" },
	{ "Dockerfile", "build rules" },
	{ "build.rs", "build rules" },
	{ ".cargo", "build rules" },
	{ "setup.py", "build rules" },
	{ "pyproject.toml", "build rules" },
	{ "tox.ini", "build rules" },
	{ "conftest.py", "pytest hooks" },
	{ "pom.xml", "build rules" },
	{ "build.gradle", "build rules" },
	{ "build.gradle.kts", "build rules" },
	{ "gradlew", "build rules" },
	{ "mvnw", "build rules" },
	{ "flake.nix", "build rules" },
	{ "shell.nix", "build rules" },
	{ ".envrc", "direnv script" },
	{ ".github/workflows", "CI" },
	{ ".github/actions", "CI" },
	{ ".gitlab-ci.yml", "CI" },
	{ ".circleci", "CI" },
	{ "Jenkinsfile", "CI" },
	{ "AGENTS.md", "agent instructions" },
	{ "CLAUDE.md", "agent instructions" },
	{ "GEMINI.md", "agent instructions" },
	{ ".cursorrules", "agent instructions" },
	{ ".cursor/rules", "agent instructions" },
	{ ".claude/agents", "agent instructions" },
	{ ".claude/commands", "agent instructions" },
	{ ".claude/skills", "agent instructions" },
	{ ".github/copilot-instructions.md", "agent instructions" },
};

const char *runs_outside_name(size_t index)
{
	return index < ARRAY_LEN(known) ? known[index].name : NULL;
}

const char *runs_outside(const char *relative_path)
{
	for (const char *part = relative_path; *part;) {
		for (size_t i = 0; i < ARRAY_LEN(known); i++) {
			const char *rest =
				*part == *known[i].name ? skip_prefix(part, known[i].name) : NULL;

			if (rest && (!*rest || *rest == '/'))
				return known[i].kind;
		}
		part += strcspn(part, "/");
		part += *part == '/';
	}
	return NULL;
}
