# shellcheck shell=bash disable=SC2034,SC2154  # run.sh sources this, and shares its variables
# Which systems a run trains. A system is named FRONTEND_BACKEND, such as w20_gaussian.

# The i-vector front ends. The reference one counts the speech in cuts, and tries every back end.
ivector_systems=
reference=w20
for window in $windows; do ivector_systems+=" w$window"; done
if [[ -n $windows && "$ivector_systems " != *" w20 "* ]]; then read -r reference _ <<<"$ivector_systems"; fi
front_ends="$ivector_systems${pretrained:+ pretrained}"

if [[ -z $final_systems ]]; then
  for front_end in $front_ends; do
    for backend in $final_backends; do final_systems+=" ${front_end}_$backend"; done
  done
fi

systems=
compared="cosine logistic gaussian exemplar_hard exemplar_cosine exemplar_soft exemplar_gaussian"
for system in $(for backend in ${windows:+$compared}; do echo "${reference}_$backend"; done) $final_systems; do
  [[ "$front_ends " == *" ${system%%_*} "* ]] || fail "the system $system needs one of these front ends:$front_ends."
  [[ "$systems " == *" $system "* ]] || systems+=" $system"
done
