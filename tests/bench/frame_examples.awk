# Turns unmerged discriminative examples into plain ones, whose targets are the alignment's pdfs.
# Both are in text. Usage: awk -f frame_examples.awk TRANSITIONS.tsv DEGS

NR == FNR {
  if (FNR > 1 && $2 >= pdfs) pdfs = $2 + 1
  pdf[$1] = $2
  next
}

/<Nnet3DiscriminativeEg>/ {
  print $(NF - 3), "<Nnet3Eg> <NumIo>", $NF + 1
  in_inputs = 1
  next
}
/<NumOutputs>/ { in_inputs = 0 }
in_inputs

/<NnetDiscriminativeSup>/ {
  indexes = alignment = $0
  gsub(/.*<NnetDiscriminativeSup>|<DiscriminativeSupervision>.*/, "", indexes)
  gsub(/.*\[|\].*/, "", alignment)
  frames = split(alignment, transitions)
  printf "<NnetIo> %s rows=%d", indexes, frames
  for (t = 1; t <= frames; t++) printf " dim=%d [ %d 1 ]", pdfs, pdf[transitions[t]]
  print " </NnetIo> </Nnet3Eg>"
}
