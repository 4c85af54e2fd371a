# Prints the triples of the nouns below `root` in WordNet, and of the genera, families and parts
# that they point to. Chains of kind_of and of member_of are spelled out, so that a held-out fact
# can be inferred from the others.
# Usage: awk -v root=mammal.n.01 -f wordnet.awk index.noun data.noun

BEGIN {
  relation["@"] = "kind_of"
  relation["#m"] = "member_of"
  relation["%p"] = "has_part"
}

# The licence at the top of each file is indented.
/^ / { next }

# A word of the index ends with its $3 synsets, in the order of their sense numbers.
FNR == NR {
  for (i = 1; i <= $3; i++) sense[$1, $(NF - $3 + i)] = i
  next
}

# A synset: offset, file, part of speech, count of words, the words, count of pointers, pointers.
{
  word = tolower($5)
  name[$1] = sprintf("%s.n.%02d", word, sense[word, $1])
  synsets[++synset_count] = $1
  at = 5 + 2 * (16 * hex(substr($4, 1, 1)) + hex(substr($4, 2, 1)))
  for (i = at + 1; i < at + 4 * $at; i += 4) {
    if ($i in relation) targets[$1, $i] = targets[$1, $i] " " $(i + 1)
  }
}

function hex(digit) { return index("0123456789abcdef", digit) - 1 }

function below_root(synset,    parents, count, i) {
  if (name[synset] == root) return 1
  count = split(targets[synset, "@"], parents)
  for (i = 1; i <= count; i++) if (below_root(parents[i])) return 1
  return 0
}

function print_links(start, synset, pointer,    ends, count, i) {
  count = split(targets[synset, pointer], ends)
  for (i = 1; i <= count; i++) {
    if (pointer == "@" && !below_root(ends[i]) || printed[start, pointer, ends[i]]++) continue
    print name[start] "\t" relation[pointer] "\t" name[ends[i]]
    if (pointer == "#m" && !printed[ends[i]]++) print_links(ends[i], ends[i], pointer)
    if (pointer != "%p") print_links(start, ends[i], pointer)
  }
}

END {
  for (n = 1; n <= synset_count; n++) {
    if (!below_root(synsets[n])) continue
    print_links(synsets[n], synsets[n], "@")
    print_links(synsets[n], synsets[n], "#m")
    print_links(synsets[n], synsets[n], "%p")
  }
}
