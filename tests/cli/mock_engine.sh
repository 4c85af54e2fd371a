#!/usr/bin/env bash
# A UCI engine that gives fool's mate, and from its third game on has the fault named by $1.
# It appends what it is told to `commands`, and its processes to `pids`.
# Usage: mock_engine.sh FAULT [SCORE...]    The scores are used in turn.
fault=$1
shift
scores=("$@")
((${#scores[@]})) || scores=('cp 10' 'cp 100' 'mate -1' 'mate 1')
moves=(f2f3 e7e5 g2g4 d8h4)
games=0
echo $$ >>pids

hang() {
  sleep 60 &
  echo $! >>pids
  touch hanging
  wait
}

misbehave() {
  case $fault in
    crash) echo 'out of cheese' && exit 3 ;;
    hang) hang ;;
    mute) exec >&- && hang ;;
    babble) yes 'info nodes 1' ;;
    illegal) echo 'bestmove e2e5' ;;
  esac
}

while read -r line; do
  echo "$line" >>commands
  case $line in
    uci) printf '%s\r\n' 'id name Mock' 'option name Hash type spin default 16 min 1 max 99' \
      'option name EvalFile type string default x' uciok ;;
    isready) echo readyok ;;
    ucinewgame) games=$((games + 1)) ;;
    position*)
      read -r _ _ _ side _ _ _ number <<<"$line"
      ply=$((2 * number - 2))
      [[ $side == w ]] || ply=$((ply + 1))
      ;;
    go*)
      ((games < 3)) || misbehave
      echo "info depth 1 score ${scores[ply % ${#scores[@]}]}"
      echo "bestmove ${moves[ply]}"
      ;;
    quit) if [[ $fault == stay ]]; then hang; else exit; fi ;;
  esac
done
