/* What the shells' completion scripts ask. */
#pragma once

/*
 * `words` follow the program's name, end with the one being typed, and then with NULL. Prints what
 * the shell should offer by itself: "none", "files", "directories", or "command N" for a command
 * that starts at the Nth word. Then each word that fits, a tab and its description, one to a line.
 */
void print_completions(char **words);
