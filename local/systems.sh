# shellcheck shell=bash disable=SC2034,SC2154  # run.sh sources this, and shares its variables
# Which systems a run trains. A system is named FRONTEND_BACKEND, such as w20_gaussian.

# The i-vector front ends. The reference one counts the speech in cuts, and tries every back end.
ivector_systems=
reference=w20
for window in ${windows//,/ }; do
  [[ "$ivector_systems " == *" w$window "* ]] || ivector_systems+=" w$window"
done
if [[ -n $windows && "$ivector_systems " != *" w20 "* ]]; then read -r reference _ <<<"$ivector_systems"; fi

# Beside a pretrained encoder i-vectors count for little, so only the reference is trained unless more are needed.
if [[ -n $pretrained && -n $windows && -z $final_systems ]] && ! $experiments; then ivector_systems=" $reference"; fi

# pairs "FRONT_ENDS" "BACKENDS": every system of the two.
pairs() {
  local front_end backend
  for front_end in $1; do for backend in $2; do printf ' %s' "${front_end}_$backend"; done; done
}

# backends_on FRONT_END: the back ends that $systems has for it.
backends_on() {
  local system
  for system in $systems; do if [[ $system == "$1"_* ]]; then printf ' %s' "${system#*_}"; fi; done
}

# The front ends that stage 5 has made. Only Whisper has a decoder, and --pretrained-layers may leave it out.
pretrained_front_ends() {
  if [[ -f $exp/extractor/pretrained/decoder/final.json ]]; then echo pretrained decoder tokens; else echo pretrained; fi
}

# choose_systems "PRETRAINED_FRONT_ENDS": sets $final_systems, and $systems, which adds those that are only compared.
named_systems=$final_systems
choose_systems() {
  local system
  front_ends="$ivector_systems${pretrained:+ $1}"
  if [[ -n $named_systems ]]; then
    final_systems=$named_systems
  elif [[ -n $pretrained ]]; then
    final_systems="${windows:+${reference}_gaussian}$(pairs "${1% tokens}" "$final_backends")"
    if [[ $1 == *tokens ]]; then final_systems+=" tokens_mapping"; fi
  else
    final_systems=$(pairs "$ivector_systems" "$final_backends")
  fi

  systems=
  local compared="cosine logistic gaussian exemplar_hard exemplar_cosine exemplar_soft exemplar_gaussian"
  for system in $(pairs "${windows:+$reference}" "$compared") $final_systems; do
    [[ "$front_ends " == *" ${system%%_*} "* ]] || fail "the system $system needs one of these front ends:$front_ends."
    [[ "$systems " == *" $system "* ]] || systems+=" $system"
  done
}

# Until stage 5 has run, any of its front ends may be to come.
if ((stage <= 5)); then choose_systems "pretrained decoder tokens"; else choose_systems "$(pretrained_front_ends)"; fi
