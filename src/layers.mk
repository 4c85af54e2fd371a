# The folders of src/, and the others that each may include and links against.
LAYERS := base io chess binpack games kaldi compute cluster optim nnet train nnue kge speech policy commentary tasks

USES.base :=
USES.io := base
USES.chess := io base
USES.binpack := chess io base
USES.games := chess io base
USES.kaldi := io base
USES.compute := base
USES.cluster := compute base
USES.optim := cluster compute base
USES.nnet := optim cluster compute io base
USES.train := nnet $(USES.nnet)
USES.nnue := binpack chess train $(USES.train)
USES.kge := train $(USES.train)
USES.speech := kaldi train $(USES.train)
USES.policy := games chess train $(USES.train)
USES.commentary := policy $(USES.policy)
USES.tasks := commentary policy games speech kaldi nnue $(USES.nnue)
