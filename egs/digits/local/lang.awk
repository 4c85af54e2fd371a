# Writes a language's files, in text, to the current folder: words.txt, silence.csl, topo, the
# lexicon L.txt and the grammar G.txt, a loop over the words. Phone 1 is silence. Each word has its
# own copy of its phones, which gives monophones their context and makes the lexicon unambiguous.
# Usage: awk -f lang.awk lexicon.txt

BEGIN {
  phones = 1
  print "<eps> 0" >"words.txt"
  print 1 >"silence.csl"
  print "0 0 1 0", log(2) >"L.txt"
}

{
  print $1, NR >"words.txt"
  from = 0
  for (i = 2; i <= NF; i++) {
    to = i < NF ? ++states : 0
    print from, to, ++phones, (i == 2 ? NR : 0) >"L.txt"
    from = to
  }
}

END {
  print 0 >"L.txt"
  for (word = 1; word <= NR; word++) print 0, 0, word, word, log(NR) >"G.txt"
  print 0 >"G.txt"

  print "<Topology> <TopologyEntry> <ForPhones>" >"topo"
  for (phone = 1; phone <= phones; phone++) print phone >"topo"
  print "</ForPhones>" >"topo"
  for (state = 0; state < 3; state++) {
    printf "<State> %d <PdfClass> %d <Transition> %d 0.75 <Transition> %d 0.25 </State>\n",
      state, state, state, state + 1 >"topo"
  }
  print "<State> 3 </State> </TopologyEntry> </Topology>" >"topo"
}
