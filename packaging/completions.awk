# Turns a tool's table (see describe-tools.sh) into its lines of completion.bash.

function offer(key, word) {
  if (!(key in words)) keys[++key_count] = key
  if (!index(words[key] " ", " " word " ")) words[key] = words[key] " " word
}

# Options come before the model that decides them, so the tool's own list has those of every variant.
function add(word) {
  offer(tool, word)
  if (match($1, /--[^ ]+$/)) offer(tool " " substr($1, RSTART), word)
}

NF > 1 {
  add("--" $3 ($4 == "value" ? "=" : ""))
  choices = $4 == "switch" ? "true|false" : match($6, /\[[^] ]*\]$/) ? substr($6, RSTART + 1, RLENGTH - 2) : ""
  count = split(choices, choice, "|")
  for (i = 1; i <= count; ++i) add("--" $3 "=" choice[i])
}

END {
  for (i = 1; i <= key_count; ++i) printf "_hone_words['%s']='%s'\n", keys[i], substr(words[keys[i]], 2)
  print "complete -o default -F _hone " tool
}
