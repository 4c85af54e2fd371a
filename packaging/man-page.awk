# Turns a tool's table (see describe-tools.sh) into its man page.

function escaped(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  gsub(/\^/, "\\(ha", text)
  gsub(/~/, "\\(ti", text)
  while (sub(/`/, "\\fB", text)) sub(/`/, "\\fR", text)
  return (text ~ /^\./ ? "\\&" : "") text
}

function item(label, text) { return ".TP\n\\fB" escaped(label) "\\fR\n" (text == "" ? "" : escaped(text) "\n") }

function describe(line,    gap) {
  if (line ~ /^  --/) {
    line = substr(line, 3)
    gap = index(line "  ", "  ")
    return item(substr(line, 1, gap - 1), unindented(substr(line, gap)))
  }
  return (line ~ /^[^ ].*:$/ ? ".PP\n" : "") escaped(unindented(line)) "\n"
}

function unindented(text) {
  sub(/^ +/, "", text)
  return text
}

function option(row,    field, text, choices) {
  split(row, field, "\t")
  text = field[6]
  if (match(text, / \[[^] ]*\]$/)) {
    choices = substr(text, RSTART + 2, RLENGTH - 3)
    gsub(/\|/, ", ", choices)
    text = substr(text, 1, RSTART - 1) ". One of: " choices
  }
  # That default is the building machine's.
  if (field[5] != "" && field[3] != "num-threads") text = text ". Default: `" field[5] "`"
  return item("--" field[3] (field[4] == "switch" ? "[=BOOL]" : "=VALUE"), text ".")
}

# The rows of one variant, either those that all variants have or the others.
function print_options(title, variant, want_shared,    i, field, section) {
  for (i = 1; i <= row_count; ++i) {
    split(rows[i], field, "\t")
    if (field[1] != variant || (uses[substr(rows[i], length(variant) + 1)] == variant_count) != want_shared) continue
    if (section == "") print ".SH " escaped(title)
    if (field[2] != section && field[2] != "Options") print ".SS " escaped(field[2])
    section = field[2]
    printf "%s", option(rows[i])
  }
}

NF > 1 {
  if (variant_count == 0 || $1 != variants[variant_count]) variants[++variant_count] = $1
  rows[++row_count] = $0
  ++uses[substr($0, length($1) + 1)]
  next
}

$0 == "" {
  part = ""
  new_paragraph = 1
  next
}

match($0, /^(Usage|Examples?| e\.g\.): +/) {
  part = /^Usage/ ? "synopsis" : "examples"
  indent = RLENGTH
}

part != "" {
  commands[part] = commands[part] escaped(substr($0, indent + 1)) "\n"
  next
}

{
  purpose = purpose $0 " "
  description = description (new_paragraph ? ".PP\n" : "") describe($0)
  new_paragraph = 0
}

END {
  sub(/[.:] .*/, "", purpose)
  gsub(/`/, "", purpose)
  printf ".TH %s 1 %s \"Hone %s\" \"Hone manual\"\n.nh\n.ad l\n", toupper(tool), ENVIRON["DATE"], ENVIRON["VERSION"]
  print ".SH NAME\n" escaped(tool " - " tolower(substr(purpose, 1, 1)) substr(purpose, 2))
  printf ".SH SYNOPSIS\n.nf\n%s.fi\n.SH DESCRIPTION\n%s", commands["synopsis"], description
  printf ".SH EXAMPLES\n.nf\n%s.fi\n", commands["examples"]
  print_options("OPTIONS", variants[1], 1)
  for (v = 1; v <= variant_count; ++v) print_options("OPTIONS " variants[v], variants[v], 0)
  printf ".SH FILES\n%s", item(ENVIRON["PREFIX"] "/share/doc/hone/README.md", "The manual's first page.")
  printf "%s", item(ENVIRON["PREFIX"] "/share/hone/egs", "The recipes and their config files.")
}
