# Prints what the manual names that does not exist: a link's file or heading, a path of the
# repository, an option, or an option's choice. It runs in the repository's root.
# Usage: awk -f check_manual.awk COMPLETION.bash SCRIPT... PAGE.md...

BEGIN {
  # Those of mpirun, Slurm, Kaldi and zstd, and a placeholder.
  split("account array bind-to cpus-per-task gpus-per-node gres kill-on-bad-exit long mpi name " \
        "nodes ntasks ntasks-per-node num-epochs num-jobs-nnet partition signal wait", names)
  for (i in names) anywhere["--" names[i]]
}

function complain(place, text) {
  print place ": " text
  failed = 1
}

function exists(path) { return system("test -e '" path "'") == 0 }

function name_of(option) {
  sub(/=.*/, "", option)
  return option
}

function add_tool(line,    tool, words, i) {
  split(line, words, "'")
  tool = words[2]
  sub(/ .*/, "", tool)
  tools[tool]
  for (i = split(words[4], words, " "); i > 0; i--) {
    offered[tool, name_of(words[i])]
    anywhere[name_of(words[i])]
    if (words[i] ~ /=./) choices[words[i]]
    if (words[i] ~ /=./ && words[i] !~ /=(true|false)$/) has_choices[tool, name_of(words[i])]
  }
}

# `tool` is empty if the option stands by itself.
function check_option(option, tool,    name) {
  name = name_of(option)
  if (tool == "") {
    if (!(name in anywhere)) complain(place, "nothing has the option " name)
  } else if (!((tool, name) in offered)) {
    complain(place, tool " has no option " name)
  } else if ((tool, name) in has_choices && option ~ /=[a-z][^|]*$/ && !(option in choices)) {
    complain(place, tool " has no choice " option)
  }
}

function check_code(text,    words, count, i, word) {
  count = split(text, words, /[ \t'"]+/)
  for (i = 1; i <= count; i++) {
    word = words[i]
    if (word == "|") tool = ""
    if (match(word, /(^|=)(docs|egs|packaging|scripts|src|tests|tools)\/[a-z0-9_.\/-]*$/)) {
      paths[substr(word, RSTART + (RSTART > 1))] = place
    }
    if (word ~ /^--[a-z]/) check_option(word, tool)
    sub(/.*\//, "", word)
    # A command in quotes is the value of a recipe's option, and others may follow it.
    if (word in tools && words[i - 1] !~ /=$/) tool = word
  }
}

function note_links(text,    target, folder) {
  folder = FILENAME
  sub(/[^\/]*$/, "", folder)
  for (; match(text, /\]\([^)]*\)/); text = substr(text, RSTART + RLENGTH)) {
    target = substr(text, RSTART + 2, RLENGTH - 3)
    if (target ~ /^https?:/) continue
    target = (target ~ /^#/ ? FILENAME : folder) target
    while (sub(/[^\/.]+\/\.\.\//, "", target)) {}
    links[target] = place
  }
}

FILENAME ~ /\.bash$/ {
  if (/^_hone_words\[/) add_tool($0)
  next
}

# A script lists its options in comments.
FILENAME !~ /\.md$/ {
  for (; /^#/ && match($0, /--[a-z][a-z0-9-]*/); $0 = "#" substr($0, RSTART + RLENGTH)) {
    anywhere[substr($0, RSTART, RLENGTH)]
  }
  next
}

{ place = FILENAME ":" FNR }

/^```/ {
  in_block = !in_block
  next
}

in_block {
  check_code($0)
  if (!/\\$/) tool = ""
  next
}

/^#+ / {
  anchor = tolower($0)
  gsub(/^#+ |[^a-z0-9 _-]/, "", anchor)
  gsub(/ /, "-", anchor)
  anchors[FILENAME "#" anchor]
}

# A span of code may go on in the next line.
{
  note_links($0)
  count = split($0, spans, "`")
  for (span = 1; span <= count; span++) {
    if (span > 1) {
      in_span = !in_span
      tool = ""
    }
    if (in_span) check_code(spans[span])
  }
}

END {
  for (link in links) {
    if (link ~ /#/ ? !(link in anchors) : !exists(link)) complain(links[link], "no target " link)
  }
  for (path in paths) if (!exists(path)) complain(paths[path], "no file " path)
  exit failed
}
